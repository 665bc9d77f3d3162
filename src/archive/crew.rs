//! Spreads numbered jobs over the cores, and takes their results in order.

use std::sync::mpsc;
use std::thread;

const MAX_THREADS: usize = 8;

/// No thread gets more than two jobs ahead of `take`, which bounds the memory. An error from `take` ends the work.
pub fn in_order<T: Send, E>(
    jobs: usize,
    work: impl Fn(usize) -> T + Sync,
    mut take: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    if jobs < 2 {
        return (0..jobs).try_for_each(|job| take(work(job)));
    }
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS)).min(jobs);
    thread::scope(|scope| {
        let start = |first| {
            let ((sender, results), work) = (mpsc::sync_channel(1), &work);
            scope.spawn(move || (first..jobs).step_by(threads).try_for_each(|job| sender.send(work(job)).ok()));
            results
        };
        let crew: Vec<_> = (0..threads).map(start).collect();
        // A result is missing only if its thread has panicked, which the scope passes on.
        (0..jobs).map_while(|job| crew[job % threads].recv().ok()).try_for_each(&mut take)
    })
}
