//! Tells the queries whose joins need keep no order.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr as Sql, Query, SetExpr, Visit, Visitor};

use super::aggregate::is_aggregate;
use super::window::is_window;
use crate::query::has_group_by;

/// Whether each row of the result comes from one joined row, whichever rows came before it.
pub fn is_row_by_row(query: &Query) -> bool {
    let SetExpr::Select(select) = &*query.body else { return false };
    let picks = select.distinct.is_some() || query.limit_clause.is_some() || query.fetch.is_some();
    !has_group_by(select) && !picks && query.visit(&mut AcrossRows { queries: 0 }).is_continue()
}

/// Stops at a subquery, an aggregate or a window function.
struct AcrossRows {
    queries: usize,
}

impl Visitor for AcrossRows {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.queries += 1;
        if self.queries > 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn pre_visit_expr(&mut self, node: &Sql) -> ControlFlow<()> {
        if is_aggregate(node) || is_window(node) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
