//! Turns a query into polars' operations, with SQL's meaning.
//!
//! polars' own SQL front end departs from SQL in joins, windows, nulls and whole numbers, so it is
//! asked only for single functions (see `dialect`). A step keeps its rows in a fixed order wherever that could
//! show, so that sums of fractions, limits and ties come out the same on any number of threads.

mod aggregate;
mod arithmetic;
mod dialect;
mod from;
mod items;
mod join;
mod order;
mod relation;
mod row_by_row;
mod scalar;
mod select;
mod sets;
mod subquery;
mod syntax;
mod window;

use anyhow::{Result, bail, ensure};
use polars::prelude::*;
use sqlparser::ast::{Query, SetExpr};

pub use order::Order;

use crate::query::Statement;
use relation::{Id, Relation, one_match};

/// A planned query. Its rows are still to be put in `order`.
pub struct Answer {
    pub frame: LazyFrame,
    pub order: Order,
    /// The frame's columns that are the result, and what each is called there.
    pub names: Vec<(Id, PlSmallStr)>,
}

pub fn plan(statement: &Statement, tables: Vec<(String, LazyFrame)>) -> Result<Answer> {
    let tables = tables.into_iter().map(|(name, frame)| Ok((name, Relation::of(frame)?)));
    let tables: Vec<_> = tables.collect::<Result<_>>()?;
    let planned = |join_order| {
        let scope = Scope { tables: tables.clone(), join_order };
        let (mut rows, mut order) = scope.unordered(&statement.query, None)?;
        if statement.scrambles || !order.is_empty() {
            order.break_ties(&mut rows)?;
        }
        anyhow::Ok((rows, order))
    };
    // A join is twice as fast in no order, which is safe where the last sort settles every row's place.
    let may_hurry = statement.scrambles && row_by_row::is_row_by_row(&statement.query);
    let hurried = may_hurry.then(|| planned(MaintainOrderJoin::None)).transpose()?;
    let (mut rows, mut order) = match hurried {
        Some((rows, order)) if order.is_total() => (rows, order),
        _ => planned(MaintainOrderJoin::LeftRight)?,
    };
    if let Some(limit) = order::limit(&statement.query)? {
        std::mem::take(&mut order).apply(&mut rows, Some(limit));
    }
    let names: Vec<_> =
        rows.listed().map(|column| column.id.clone()).zip(items::distinct_names(&rows)).collect();
    let mut needed: Vec<_> = names.iter().map(|name| &name.0).chain(order.ids()).cloned().collect();
    needed.sort();
    needed.dedup();
    Ok(Answer { frame: rows.frame.select(needed.into_iter().map(col).collect::<Vec<_>>()), order, names })
}

/// The tables that a query can name.
#[derive(Clone)]
struct Scope {
    tables: Vec<(String, Relation)>,
    join_order: MaintainOrderJoin,
}

impl Scope {
    /// `outer` has a row for each set of values of the enclosing query's columns that this one reads.
    fn query(&self, query: &Query, outer: Option<&Relation>) -> Result<Relation> {
        let (mut rows, order) = self.unordered(query, outer)?;
        order.apply(&mut rows, order::limit(query)?);
        Ok(rows.narrowed())
    }

    fn unordered(&self, query: &Query, outer: Option<&Relation>) -> Result<(Relation, Order)> {
        let is_plain =
            query.for_clause.is_none() && query.format_clause.is_none() && query.settings.is_none();
        ensure!(
            is_plain && query.locks.is_empty() && query.pipe_operators.is_empty(),
            "`for`, `format`, `settings` and pipe operators are not supported"
        );
        let mut scope = self.clone();
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            ensure!(
                !query.with.as_ref().is_some_and(|with| with.recursive),
                "`with recursive` is not supported"
            );
            let rows = scope.query(&table.query, None)?.called(Some(&table.alias), None)?;
            scope.tables.retain(|(name, _)| *name != table.alias.name.value);
            scope.tables.push((table.alias.name.value.clone(), rows));
        }
        if let SetExpr::Select(select) = &*query.body {
            return scope.select(select, query.order_by.as_ref(), outer);
        }
        let mut rows = scope.set(&query.body, outer)?;
        let outputs = items::of_columns(&rows);
        let keys = order::keys(query.order_by.as_ref(), &outputs, &rows)?;
        let order = Order::compute(&scope, &mut rows, &keys)?;
        Ok((rows, order))
    }

    fn table(&self, name: &str) -> Result<&Relation> {
        match one_match(self.tables.iter(), name, |table| &table.0)[..] {
            [table] => Ok(&table.1),
            _ => bail!("the table '{name}' was not found"),
        }
    }
}

/// Runs a plan now.
fn collect(frame: LazyFrame) -> Result<DataFrame> {
    let mut rows = frame.collect_with_engine(Engine::Streaming)?.unwrap_single();
    // Sums of fractions follow the chunks, which follow the threads.
    rows.rechunk_mut_par();
    Ok(rows)
}
