//! Beam search inside the trie. A query's keys and values are computed once, and a beam is a list
//! of cache slots, so beams share whatever prefix they have in common and nothing is copied.

use anyhow::Result;

use super::ceilings::Ceilings;
use super::{Found, Request};
use crate::model::{Model, Node, Softmax, Trie, next_log_probs};
use crate::nn::Batch;

struct Beam {
    node: Node,
    log_prob: f32,
    /// The best score that any identifier under the node can still reach.
    bound: f32,
    /// Where the tokens that the model has seen are cached: the query's, then the prefix's.
    slots: Vec<u32>,
}

/// The best `width` identifiers that each search reaches, best first.
pub fn search(model: &Model, trie: &Trie, requests: &[Request], width: usize) -> Result<Vec<Vec<Found>>> {
    let transformer = &model.transformer;
    let ceilings = |request: &Request| request.bonus.map(|bonus| Ceilings::new(bonus, trie.units()));
    let ceilings: Vec<Option<Ceilings>> = requests.iter().map(ceilings).collect();
    let longest = usize::from(trie.lengths().iter().copied().fold(0, u16::max));
    let room = |request: &Request| request.input.len() + width.min(trie.count()) * longest;
    let mut cache = transformer.cache(requests.iter().map(room).sum())?;
    let mut free_slots = 0..;

    let root = || Beam { node: trie.node(&[]), log_prob: 0.0, bound: 0.0, slots: Vec::new() };
    let mut searches: Vec<Vec<Beam>> = requests.iter().map(|_| vec![root()]).collect();
    loop {
        let (mut batch, mut last_rows) = (Batch::default(), Vec::new());
        let (mut offered, mut children): (Vec<Vec<u32>>, Vec<Vec<Node>>) = Default::default();
        for (beams, request) in searches.iter_mut().zip(requests) {
            for beam in beams.iter_mut().filter(|beam| !trie.is_leaf(&beam.node)) {
                let prefix = &trie.tokens(beam.node.identifiers.start)[..beam.node.depth];
                let unseen: Vec<u32> = request.input.iter().chain(prefix).skip(beam.slots.len()).copied().collect();
                beam.slots.extend(free_slots.by_ref().take(unseen.len()));
                last_rows.push(batch.push_cached(&unseen, &beam.slots).end as u32 - 1);
                let (tokens, nodes) = trie.children(beam.node.clone()).unzip();
                offered.push(tokens);
                children.push(nodes);
            }
        }
        if batch.is_empty() {
            break;
        }
        let hidden = transformer.backend.ops.gather(&transformer.forward(&batch, Some(&mut cache))?, &last_rows)?;
        let mut steps = children.into_iter().zip(next_log_probs(transformer, &hidden, &offered, trie.softmax)?);
        for (beams, ceilings) in searches.iter_mut().zip(&ceilings) {
            *beams = advance(trie, ceilings.as_ref(), beams, &mut steps, width);
        }
    }
    let found = |beam: Beam| {
        let identifier = beam.node.identifiers.start;
        Found { identifier, unit: trie.units()[identifier] as usize, score: beam.bound }
    };
    Ok(searches.into_iter().map(|beams| beams.into_iter().map(found).collect()).collect())
}

/// Extends each unfinished beam by every child that holds an allowed unit, and keeps the best.
/// Finished beams compete for the same places, so the search ends with `width` identifiers.
/// `steps` has each unfinished beam's children, and their log-probabilities.
fn advance(
    trie: &Trie,
    ceilings: Option<&Ceilings>,
    beams: &[Beam],
    steps: &mut impl Iterator<Item = (Vec<Node>, Vec<f32>)>,
    width: usize,
) -> Vec<Beam> {
    let best_bonus = |node: &Node| ceilings.map_or(0.0, |ceilings| ceilings.of(node.identifiers.clone()));
    let mut candidates: Vec<(Beam, &Beam)> = Vec::new();
    for beam in beams {
        let (nodes, log_probs) = match trie.is_leaf(&beam.node) {
            true => (vec![beam.node.clone()], vec![0.0]),
            false => steps.next().unwrap_or_default(),
        };
        for (node, step) in nodes.into_iter().zip(log_probs) {
            let log_prob = beam.log_prob + step;
            candidates.push((Beam { bound: log_prob + best_bonus(&node), node, log_prob, slots: Vec::new() }, beam));
        }
    }
    candidates.retain(|(beam, _)| beam.bound > f32::NEG_INFINITY);
    candidates.sort_unstable_by(|(a, _), (b, _)| {
        b.bound.total_cmp(&a.bound).then(a.node.identifiers.start.cmp(&b.node.identifiers.start))
    });
    let keep = |(beam, parent): (Beam, &Beam)| Beam {
        node: skip_forced(trie, beam.node),
        slots: parent.slots.clone(),
        ..beam
    };
    candidates.into_iter().take(width).map(keep).collect()
}

/// Under the trie-local softmax an only child is certain, so it needs no step of its own.
fn skip_forced(trie: &Trie, mut node: Node) -> Node {
    while let Some((_, child)) = trie.children(node.clone()).next()
        && trie.softmax == Softmax::TrieLocal
        && child.identifiers == node.identifiers
    {
        node = child;
    }
    node
}
