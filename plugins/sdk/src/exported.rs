//! Joins the SDK's traits to the generated bindings.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::attributes::exports::gr::strategy::attributes;
use crate::bindings::constraints::exports::gr::strategy::constraints;
use crate::bindings::identifiers::exports::gr::strategy::identifiers;
use crate::bindings::negatives::exports::gr::strategy::negatives;
use crate::bindings::plugin::exports::gr::strategy::describe;
use crate::bindings::queries::exports::gr::strategy::queries;
use crate::*;

/// Makes a type the crate's plugin, with the strategies that it implements:
/// `export!(Courts: queries, constraints)`.
///
/// It exports nothing in a native build, so the plugin can be tested with plain `cargo test`.
#[macro_export]
macro_rules! export {
    ($plugin:ty: $($strategy:ident),+) => {
        impl $crate::exported::Package for $plugin {
            const NAME: &str = env!("CARGO_PKG_NAME");
            const VERSION: &str = env!("CARGO_PKG_VERSION");
            const SUMMARY: &str = env!("CARGO_PKG_DESCRIPTION");
        }

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::exported::Exported<$plugin>;
            $crate::bindings::plugin::export!(Exported with_types_in $crate::bindings::plugin);
            $($crate::bindings::$strategy::export!(Exported with_types_in $crate::bindings::$strategy);)+
        };
    };
}

pub trait Package {
    const NAME: &str;
    const VERSION: &str;
    const SUMMARY: &str;
}

pub struct Exported<P>(PhantomData<P>);

type BatchReplies = Option<Vec<Vec<Reply>>>;

thread_local!(static CONFIGURED: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });

fn each<P: Plugin, I, T>(items: &[I], mut call: impl FnMut(&P, &I) -> Result<T>) -> Result<Vec<T>> {
    CONFIGURED.with_borrow(|plugin| {
        let plugin = plugin.as_ref().and_then(|plugin| plugin.downcast_ref()).ok_or("it was not configured")?;
        items.iter().map(|item| call(plugin, item)).collect()
    })
}

/// The results, and how many replies were unreadable.
fn each_with_replies<P: Plugin, I, T>(
    items: &[I],
    replies: BatchReplies,
    call: impl Fn(&P, &I, &Replies) -> Result<T>,
) -> Result<(Vec<T>, u32)> {
    let (mut replies, mut unreadable) = (replies.into_iter().flatten(), 0);
    let results = each(items, |plugin, item| {
        let replies = replies.next().map_or_else(Replies::default, Replies::new);
        let result = call(plugin, item, &replies);
        unreadable += replies.unreadable();
        result
    })?;
    Ok((results, unreadable))
}

impl<P: Plugin + Package> describe::Guest for Exported<P> {
    fn about() -> describe::Description {
        let setting =
            |&(name, summary): &(&str, &str)| describe::Setting { name: name.into(), summary: summary.into() };
        let settings = P::SETTINGS.iter().map(setting).collect();
        describe::Description { name: P::NAME.into(), version: P::VERSION.into(), summary: P::SUMMARY.into(), settings }
    }

    fn configure(settings: String) -> Result<describe::Needs> {
        // Without this, a panic is a bare trap.
        std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
        let mut plugin = P::default();
        plugin.configure(&Settings(&settings))?;
        let needs = describe::Needs { fields: plugin.fields(), writer: P::NEEDS_WRITER };
        CONFIGURED.set(Some(Box::new(plugin)));
        Ok(needs)
    }
}

impl<P: Attributes> attributes::Guest for Exported<P> {
    fn prompts(documents: Vec<Document>) -> Result<Vec<Vec<Prompt>>> {
        each(&documents, |plugin: &P, document| Ok(plugin.prompts(document)))
    }

    fn extract(documents: Vec<Document>, replies: BatchReplies) -> Result<attributes::Extracted> {
        let (fields, unreadable) = each_with_replies(&documents, replies, P::attributes)?;
        Ok(attributes::Extracted { fields, unreadable })
    }
}

impl<P: Identifiers> identifiers::Guest for Exported<P> {
    fn prompts(units: Vec<Unit>) -> Result<Vec<Vec<Prompt>>> {
        each(&units, |plugin: &P, unit| Ok(plugin.prompts(unit)))
    }

    fn assign(units: Vec<Unit>, replies: BatchReplies) -> Result<identifiers::Assigned> {
        let (identifiers, unreadable) = each_with_replies(&units, replies, P::identifier)?;
        Ok(identifiers::Assigned { identifiers, unreadable })
    }
}

impl<P: Queries> queries::Guest for Exported<P> {
    fn prompts(units: Vec<Unit>, request: Request) -> Result<Vec<Vec<Prompt>>> {
        each(&units, |plugin: &P, unit| Ok(plugin.prompts(unit, request)))
    }

    fn write(units: Vec<Unit>, request: Request, replies: BatchReplies) -> Result<queries::Written> {
        let write = |plugin: &P, unit: &Unit, replies: &Replies| plugin.queries(unit, request, replies);
        let (queries, unreadable) = each_with_replies(&units, replies, write)?;
        Ok(queries::Written { queries, unreadable })
    }
}

impl<P: Negatives> negatives::Guest for Exported<P> {
    fn pick(queries: Vec<Ranked>, request: NegativesRequest) -> Result<Vec<Vec<u32>>> {
        each(&queries, |plugin: &P, query| plugin.negatives(query, request))
    }
}

impl<P: Constraints> constraints::Guest for Exported<P> {
    fn infer(queries: Vec<String>) -> Result<Vec<Vec<Part>>> {
        each(&queries, |plugin: &P, query| plugin.constraints(query))
    }
}
