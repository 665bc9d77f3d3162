//! Results that hold none of the input's cells say the same of row after row, but for its ID. Those rows are so short
//! that taking each apart would be most of the work.

use super::Action;
use super::csv::Record;
use super::stencil::is_same;

/// One file has a spelling or two, such as for created and for updated rows.
const MAX_ECHOES: usize = 4;

/// What has followed the first cell of good rows, and what that meant.
#[derive(Default)]
pub struct Echoes(Vec<(Vec<u8>, Action)>);

impl Echoes {
    #[inline(always)]
    pub fn find(&self, record: Record) -> Option<Action> {
        let rest = record.after_first()?;
        for (known, action) in &self.0 {
            if is_same(known, rest) {
                return Some(*action);
            }
        }
        None
    }

    #[inline(always)]
    pub fn learn(&mut self, record: Record, action: Action) {
        if self.0.len() < MAX_ECHOES {
            self.0.extend(record.after_first().map(|rest| (rest.into(), action)));
        }
    }
}
