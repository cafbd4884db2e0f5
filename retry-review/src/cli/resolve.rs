//! `retry-review resolve`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::{
    filter::{Filter, Several, not_blank},
    item::parse_id,
    output::{Output, count_with_doubts},
    steps::in_steps,
    when,
};
use crate::{books::OPEN, db::Store, item};

#[derive(Args)]
pub(super) struct Resolve {
    /// The items to close. If one of them is not open, none is closed
    #[arg(value_name = "ID", value_delimiter = ',', value_parser = parse_id)]
    ids: Vec<i64>,
    /// What was found or done
    #[arg(long, short, value_name = "TEXT", value_parser = not_blank)]
    note: String,
    #[command(flatten)]
    filter: Filter,
    /// Close every open item
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

#[derive(Default, Serialize)]
struct Resolved {
    resolved: usize,
    in_doubt: usize,
}

impl Resolve {
    pub(super) fn run(&self, store: &Store, out: &mut Output) -> Result<()> {
        let mut total = Resolved::default();
        match (self.ids.is_empty(), self.filter.is_empty()) {
            (true, true) if !self.all => bail!("say what to resolve: ids, a filter or --all"),
            (false, false) => bail!("give ids or a filter, not both"),
            (false, true) => {
                let ids = Vec::from_iter(BTreeSet::from_iter(self.ids.iter().copied()));
                total.add(&item::close_all(store, ids, &self.note, |at| {
                    format!(" at {} UTC", when::moment(at))
                })?);
            }
            (true, _) => {
                let mut condition = self.filter.condition(store, Several::Refuse)?;
                condition.sql = format!("{OPEN} AND {}", condition.sql);
                in_steps(store, &condition, |db, ids| {
                    total.add(&item::close(db, ids, &self.note)?);
                    Ok(())
                })?;
            }
        }
        let items = count_with_doubts(total.resolved, "item", total.in_doubt);
        out.answer(&total, &format!("Resolved {items}."))
    }
}

impl Resolved {
    fn add(&mut self, were_in_doubt: &[bool]) {
        self.resolved += were_in_doubt.len();
        self.in_doubt += were_in_doubt.iter().filter(|was| **was).count();
    }
}
