//! A user's query, parsed, with its placeholders filled in.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value as Json;
use sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Query, Select, SetExpr,
    SetOperator, SetQuantifier, TableFactor, Value, ValueWithSpan, VisitMut, VisitorMut,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserOptions};

const MAX_QUERY_BYTES: usize = 64 << 10;
/// A chain of operators nests as deep as it is long.
const MAX_DEPTH: usize = 1000;

pub struct Statement {
    pub query: Query,
    /// Whether it groups, joins or removes duplicates, so that its rows have no order of their own.
    pub scrambles: bool,
}

impl Statement {
    pub fn parse(text: &str, values: &BTreeMap<String, Json>) -> Result<Self> {
        ensure!(
            text.len() <= MAX_QUERY_BYTES,
            "`query` is over 64 KiB, the limit for a query\nhint: pass data as an input"
        );
        let options = ParserOptions::new().with_trailing_commas(true);
        let parser = Parser::new(&GenericDialect).with_options(options).try_with_sql(text);
        let statements = parser
            .and_then(|mut parser| parser.parse_statements())
            .map_err(|error| anyhow!("in `query`: {error}"))?;
        let Ok([ast::Statement::Query(mut query)]) = <[_; 1]>::try_from(statements) else {
            bail!("`query` must be a single `select`\nhint: name intermediate results with `with … as (…)`");
        };
        let mut review = Review { values, scrambles: false, depth: 0 };
        match query.visit(&mut review) {
            ControlFlow::Break(error) => Err(error),
            ControlFlow::Continue(()) => Ok(Self { query: *query, scrambles: review.scrambles }),
        }
    }
}

/// Fills in placeholders, refuses to read files, and notes what scrambles rows.
struct Review<'a> {
    values: &'a BTreeMap<String, Json>,
    scrambles: bool,
    depth: usize,
}

impl VisitorMut for Review<'_> {
    type Break = anyhow::Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        self.scrambles |= !only_appends(&query.body);
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        let joins = select.from.len() > 1 || select.from.iter().any(|table| !table.joins.is_empty());
        self.scrambles |= has_group_by(select) || joins || select.distinct.is_some();
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Self::Break> {
        self.scrambles |=
            matches!(expression, Expr::InSubquery { .. } | Expr::Exists { .. } | Expr::Subquery(_));
        // The `NFC` of `normalize(text, NFC)` is no column, so it is set apart as a literal that polars has no other use for.
        if let Expr::Function(function) = expression
            && function.name.to_string().eq_ignore_ascii_case("normalize")
            && let FunctionArguments::List(list) = &mut function.args
            && let [_, FunctionArg::Unnamed(FunctionArgExpr::Expr(form @ Expr::Identifier(_)))] =
                &mut list.args[..]
        {
            *form = Expr::value(Value::NationalStringLiteral(form.to_string()));
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return ControlFlow::Break(anyhow!(
                "in `query`: an expression chains over {MAX_DEPTH} operators, the limit for a query\n\
                 hint: use `in (…)`, or pass data as an input"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Self::Break> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        self.scrambles |= matches!(table, TableFactor::NestedJoin { .. });
        match table {
            TableFactor::Table { name, args: Some(_), .. } => ControlFlow::Break(anyhow!(
                "in `query`: `{name}(…)` would read a file that the cache cannot see\n\
                 hint: make the file a source, and list it under the stage's `inputs`"
            )),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<Self::Break> {
        if let Value::Placeholder(placeholder) = &value.value {
            value.value = match placeholder.strip_prefix(':').and_then(|name| self.values.get(name)) {
                Some(Json::String(text)) => Value::SingleQuotedString(text.clone()),
                Some(Json::Number(number)) => Value::Number(number.to_string(), false),
                Some(Json::Bool(flag)) => Value::Boolean(*flag),
                Some(_) => Value::Null,
                None => {
                    let hint = "write placeholders as `:name`, and give each under `values`";
                    return ControlFlow::Break(anyhow!(
                        "in `query`: `{placeholder}` has no value\nhint: {hint}"
                    ));
                }
            };
        }
        ControlFlow::Continue(())
    }
}

pub fn has_group_by(select: &Select) -> bool {
    !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
}

fn only_appends(body: &SetExpr) -> bool {
    match body {
        SetExpr::SetOperation { op, set_quantifier, left, right } => {
            *op == SetOperator::Union
                && matches!(set_quantifier, SetQuantifier::All | SetQuantifier::AllByName)
                && only_appends(left)
                && only_appends(right)
        }
        _ => true,
    }
}
