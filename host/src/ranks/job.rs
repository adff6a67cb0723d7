//! How a process joins the other ranks, and how it leaves them.

use std::num::NonZero;

use anyhow::Result;

#[cfg(feature = "mpi")]
use super::mpi::connect;
use super::{WORLD, World, gather_over};
use crate::error::bad_input;

/// How Open MPI, MPICH and `srun` say how many tasks they started. `SLURM_NTASKS` would not do, as
/// a batch script has it too.
const TASK_COUNTS: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// A rank's place among all the ranks, and among those on its machine.
#[derive(Clone, Copy)]
pub struct Seat {
    pub index: usize,
    pub count: usize,
    pub local_index: usize,
    pub local_count: usize,
}

/// This process's membership. If it is dropped without [`Job::end`], as by a panic, all ranks stop.
#[derive(Default)]
pub struct Job {
    /// Dropping it waits for the other ranks.
    session: Option<Box<dyn std::any::Any>>,
}

/// What connecting gives.
pub(super) struct Connection {
    pub link: &'static dyn super::Link,
    pub session: Box<dyn std::any::Any>,
    pub index: usize,
    pub count: usize,
}

impl Seat {
    pub(super) const ONLY: Self = Self { index: 0, count: 1, local_index: 0, local_count: 1 };
}

impl Job {
    /// Finds the other ranks, if a launcher started any. It must come before any use of rayon.
    pub fn join(&mut self) -> Result<()> {
        let tasks = TASK_COUNTS.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
        let Some(tasks @ 2..) = tasks else { return Ok(()) };
        let refuse = |cause: &str, hint: &str| bad_input(format!("cannot run as one of {tasks} tasks"), cause, hint);
        let Connection { link, session, index, count } = connect().map_err(|(cause, hint)| refuse(cause, hint))?;
        if count != tasks {
            let hint = "use the mpirun of the MPI that gr was built with, or srun --mpi=pmix";
            return Err(refuse(&format!("MPI joined only {count} of them"), hint));
        }
        let own = (sysinfo::System::host_name(), allowed_cores());
        let places = gather_over(link, &own)?;
        let on_this_machine = |places: &[(_, _)]| places.iter().filter(|(machine, _)| *machine == own.0).count();
        let (local_index, local_count) = (on_this_machine(&places[..index]), on_this_machine(&places));
        WORLD.get_or_init(|| World { link, seat: Seat { index, count, local_index, local_count } });
        self.session = Some(session);

        // Ranks that may run on the same cores divide them, or their threads would be in each other's way.
        if std::env::var_os("RAYON_NUM_THREADS").is_none() {
            let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
            let sharers = places.iter().filter(|place| **place == own).count();
            rayon::ThreadPoolBuilder::new().num_threads((cores / sharers).max(1)).build_global()?;
        }
        Ok(())
    }

    /// Any `code` but 0 stops the other ranks too: they may be waiting for this one.
    pub fn end(&mut self, code: u8) {
        if let (Some(world), Some(_), 1..) = (WORLD.get(), &self.session, code) {
            world.link.abort(code);
        }
        self.session = None;
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.end(1);
    }
}

/// The cores that a launcher bound this process to, where Linux tells.
fn allowed_cores() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find(|line| line.starts_with("Cpus_allowed_list")).map(String::from)
}

#[cfg(not(feature = "mpi"))]
fn connect() -> Result<Connection, (&'static str, &'static str)> {
    Err(("this gr was built without MPI", "build it with --features mpi, or start one task"))
}
