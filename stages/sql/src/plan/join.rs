//! Joins on any condition.

use anyhow::{Result, ensure};
use polars::prelude::*;
use sqlparser::ast::{BinaryOperator, Expr as Sql};

use super::Scope;
use super::relation::{Id, Relation, append, new_id};
use super::syntax::{any, is_subquery};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

/// Both sides' names, for resolving a condition.
pub fn side_by_side(left: &Relation, right: &Relation) -> Relation {
    Relation { frame: LazyFrame::default(), columns: [&left.columns[..], &right.columns].concat() }
}

pub fn reads_only(term: &Sql, rows: &Relation) -> bool {
    !any(term, |node| is_subquery(node) || matches!(node, Sql::Identifier(id) if !rows.has(&id.value)))
}

/// `terms` are resolved, and must all hold for a pair of rows.
pub fn join(
    scope: &Scope,
    mut left: Relation,
    mut right: Relation,
    kind: Kind,
    terms: Vec<Sql>,
) -> Result<Relation> {
    let (mut keys, mut others) = (Vec::new(), Vec::new());
    for term in &terms {
        let Sql::BinaryOp { left: a, op: BinaryOperator::Eq, right: b } = term else {
            others.push(term);
            continue;
        };
        let is_of = |side: &Sql, rows: &Relation| {
            reads_only(side, rows) && any(side, |node| matches!(node, Sql::Identifier(_)))
        };
        match [(a, b), (b, a)].into_iter().find(|(a, b)| is_of(a, &left) && is_of(b, &right)) {
            Some((a, b)) => {
                let (a, b) = (scope.value(&mut left, a)?, scope.value(&mut right, b)?);
                keys.push((left.add(a), right.add(b)));
            }
            None => others.push(term),
        }
    }
    let columns = if matches!(kind, Kind::Semi | Kind::Anti) {
        left.columns.clone()
    } else {
        side_by_side(&left, &right).columns
    };
    if others.is_empty() && !keys.is_empty() && !matches!(kind, Kind::Right | Kind::Full) {
        let how = match kind {
            Kind::Left => JoinType::Left,
            Kind::Semi => JoinType::Semi,
            Kind::Anti => JoinType::Anti,
            _ => JoinType::Inner,
        };
        let args = JoinArgs { maintain_order: scope.join_order, ..JoinArgs::new(how) };
        return Ok(Relation { frame: on_keys_with(left.frame, right.frame, &keys, args)?, columns });
    }

    // The pairs come first. The rows that are in none of them are then found by their numbers.
    let (left_number, right_number) = (new_id(), new_id());
    if kind != Kind::Inner {
        left.change(|frame| frame.with_row_index(left_number.clone(), None));
        right.change(|frame| frame.with_row_index(right_number.clone(), None));
    }
    let mut pairs = side_by_side(&left, &right);
    pairs.frame = on_keys(left.frame.clone(), right.frame.clone(), &keys, JoinType::Inner, false)?;
    others.iter().try_for_each(|term| scope.filter(&mut pairs, term))?;
    if kind == Kind::Inner {
        return Ok(pairs);
    }
    pairs.materialise()?;
    let by_number = |side: Relation, number: Id, how| {
        let copy = new_id();
        let paired = pairs.frame.clone().select([col(number.clone()).alias(copy.clone())]);
        on_keys(side.frame, paired, &[(number, copy)], how, false)
    };
    let frame = match kind {
        Kind::Semi => by_number(left, left_number, JoinType::Semi)?,
        Kind::Anti => by_number(left, left_number, JoinType::Anti)?,
        _ => {
            let mut parts = vec![pairs.frame.clone()];
            if kind != Kind::Right {
                parts.push(by_number(left, left_number, JoinType::Anti)?);
            }
            if kind != Kind::Left {
                parts.push(by_number(right, right_number, JoinType::Anti)?);
            }
            append(parts)?
        }
    };
    Ok(Relation { frame, columns })
}

/// With no keys it pairs all rows.
pub fn on_keys(
    left: LazyFrame,
    right: LazyFrame,
    keys: &[(Id, Id)],
    how: JoinType,
    nulls_equal: bool,
) -> Result<LazyFrame> {
    let how = if keys.is_empty() { JoinType::Cross } else { how };
    let maintain_order = MaintainOrderJoin::LeftRight;
    on_keys_with(left, right, keys, JoinArgs { nulls_equal, maintain_order, ..JoinArgs::new(how) })
}

fn on_keys_with(
    mut left: LazyFrame,
    mut right: LazyFrame,
    keys: &[(Id, Id)],
    args: JoinArgs,
) -> Result<LazyFrame> {
    let (left_kinds, right_kinds) = (left.collect_schema()?, right.collect_schema()?);
    let (mut left_on, mut right_on) = (Vec::new(), Vec::new());
    for (a, b) in keys {
        let kind = common_kind(left_kinds.try_get(a)?, right_kinds.try_get(b)?)?;
        let kind = if kind.is_null() { DataType::Boolean } else { kind };
        left_on.push(col(a.clone()).cast(kind.clone()));
        right_on.push(col(b.clone()).cast(kind));
    }
    Ok(left.join(right, left_on, right_on, JoinArgs { coalesce: JoinCoalesce::KeepColumns, ..args }))
}

fn common_kind(left: &DataType, right: &DataType) -> Result<DataType> {
    ensure!(
        !(left.is_string() && right.is_primitive_numeric()
            || left.is_primitive_numeric() && right.is_string()),
        "text is compared with numbers ({left} and {right}): cast one side"
    );
    let empty = |kind| Column::new_empty("key".into(), kind).into_frame().lazy();
    let both = append(vec![empty(left), empty(right)])?.collect_schema()?;
    Ok(both.try_get("key")?.clone())
}
