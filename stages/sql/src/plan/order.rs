//! `order by` and `limit`.

use anyhow::{Context, Result, ensure};
use polars::prelude::*;
use sqlparser::ast::{
    Expr as Sql, LimitClause, OrderBy, OrderByExpr, OrderByKind, OrderByOptions, Query, Value,
};

use super::Scope;
use super::items::{self, Item};
use super::relation::{Id, Relation, columns, new_id};
use super::syntax::{count, number, resolve};

#[derive(Clone, Default)]
pub struct Order {
    ids: Vec<Id>,
    descending: Vec<bool>,
    nulls_last: Vec<bool>,
    /// Whether rows that tie have the same bytes in the result, so that it cannot show how they came.
    is_total: bool,
}

pub struct Limit {
    skipped: usize,
    kept: usize,
}

impl Order {
    /// `keys` are resolved.
    pub(super) fn compute(scope: &Scope, rows: &mut Relation, keys: &[OrderByExpr]) -> Result<Self> {
        let values = scope.values(rows, keys.iter().map(|key| &key.expr))?;
        let mut order = Self::default();
        rows.add_all(values).into_iter().zip(keys).for_each(|(id, key)| order.push(id, key.options));
        Ok(order)
    }

    /// Nulls count as the largest values, as in PostgreSQL.
    pub fn push(&mut self, id: Id, options: OrderByOptions) {
        let descending = options.asc == Some(false);
        self.ids.push(id);
        self.descending.push(descending);
        self.nulls_last.push(!options.nulls_first.unwrap_or(descending));
    }

    pub fn then(mut self, other: &Self) -> Self {
        self.ids.extend_from_slice(&other.ids);
        self.descending.extend(&other.descending);
        self.nulls_last.extend(&other.nulls_last);
        self
    }

    /// By each of the result's columns that has an order.
    pub(super) fn break_ties(&mut self, rows: &mut Relation) -> Result<()> {
        let kinds = rows.frame.collect_schema()?;
        self.is_total = true;
        for column in rows.listed() {
            let kind = kinds.try_get(&column.id)?;
            if kind.is_nested() {
                self.is_total = false;
            } else if !kind.is_null() {
                self.push(column.id.clone(), OrderByOptions::default());
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub(super) fn is_total(&self) -> bool {
        self.is_total
    }

    pub fn ids(&self) -> &[Id] {
        &self.ids
    }

    fn options(&self) -> SortMultipleOptions {
        let (descending, nulls_last) = (self.descending.clone(), self.nulls_last.clone());
        SortMultipleOptions { descending, nulls_last, maintain_order: true, ..Default::default() }
    }

    /// Ties stay as they came.
    pub fn sort(&self, mut rows: DataFrame) -> Result<DataFrame> {
        let Some(first) = self.ids.first() else { return Ok(rows) };
        // From several chunks, polars would copy each text that it moves.
        rows.rechunk_mut_par();
        let first = rows.column(first)?.as_materialized_series();
        if first.dtype().is_nested() || first.dtype().is_null() {
            return self.sort_by_every_key(rows);
        }
        // polars sorts by one key over ten times as fast as by several, so only its ties get the others.
        let (descending, nulls_last) = (self.descending[0], self.nulls_last[0]);
        let options = SortOptions { descending, nulls_last, maintain_order: true, ..Default::default() };
        let places = first.arg_sort(options);
        let keys = first.take(&places)?;
        let tied = keys.equal_missing(&keys.shift(1))? | keys.equal_missing(&keys.shift(-1))?;
        let (ties, place) = (places.filter(&tied)?, new_id());
        let ties = rows.take(&ties)?.hstack(&[ties.with_name(place.clone()).into_column()])?;
        let ties = self.sort_by_every_key(ties)?;
        let mut settled = ties.column(&place)?.idx()?.into_no_null_iter();
        let places = (places.into_no_null_iter().zip(tied.iter()))
            .filter_map(|(place, is_tied)| if is_tied == Some(true) { settled.next() } else { Some(place) });
        Ok(rows.take(&IdxCa::from_vec(place, places.collect()))?)
    }

    fn sort_by_every_key(&self, rows: DataFrame) -> Result<DataFrame> {
        let (mut order, mut keyed) = (self.clone(), rows.clone());
        // 0 and -0 are equal, as are all NaNs, but their bytes are not.
        for id in self.ids.iter().filter(|id| self.is_total && rows[id.as_str()].dtype().is_float()) {
            let (values, id) = (rows.column(id)?.cast(&DataType::Float64)?, new_id());
            let bits: UInt64Chunked = values.f64()?.iter().map(|value| value.map(f64::to_bits)).collect();
            keyed.with_column(bits.with_name(id.clone()).into_column())?;
            order.push(id, OrderByOptions::default());
        }
        Ok(keyed.sort(order.ids.clone(), order.options())?.select(rows.get_column_names_owned())?)
    }

    pub(super) fn apply(&self, rows: &mut Relation, limit: Option<Limit>) {
        let outer = columns(&rows.outer_ids());
        rows.change(|frame| {
            let sorted = frame.sort_by_exprs(columns(&self.ids), self.options());
            match limit {
                None => sorted,
                Some(Limit { skipped, kept }) if outer.is_empty() => {
                    sorted.slice(skipped as i64, kept as IdxSize)
                }
                Some(Limit { skipped, kept }) => {
                    let place =
                        outer[0].clone().is_null().cum_count(false).over(outer).expect("there are keys");
                    sorted.filter(
                        place.clone().gt(lit(skipped as u64)).and(place.lt_eq(lit((skipped + kept) as u64))),
                    )
                }
            }
        });
    }
}

/// The keys of `order by`, resolved. A bare name or number is one of the result's columns first.
pub(super) fn keys(order: Option<&OrderBy>, items: &[Item], rows: &Relation) -> Result<Vec<OrderByExpr>> {
    let by_all = |options| {
        items.iter().map(|item| OrderByExpr { expr: item.value.clone(), options, with_fill: None }).collect()
    };
    let keys = match order.map(|order| &order.kind) {
        None => return Ok(Vec::new()),
        Some(OrderByKind::All(options)) => return Ok(by_all(*options)),
        Some(OrderByKind::Expressions(keys)) => keys,
    };
    if let [OrderByExpr { expr: Sql::Identifier(word), options, .. }] = &keys[..]
        && word.quote_style.is_none()
        && word.value.eq_ignore_ascii_case("all")
    {
        return Ok(by_all(*options));
    }
    let key = |key: &OrderByExpr| {
        let named =
            if let Sql::Identifier(name) = &key.expr { items::called(items, &name.value) } else { None };
        let expr = named.map_or_else(|| item_or_value(&key.expr, items, rows, "order by"), Ok)?;
        Ok(OrderByExpr { expr, ..key.clone() })
    };
    keys.iter().map(key).collect()
}

pub(super) fn item_or_value(written: &Sql, items: &[Item], rows: &Relation, clause: &str) -> Result<Sql> {
    let Some(place) = number(written) else {
        let by_any_name = |name: &str| {
            items::called(items, name)
                .or(items.iter().find(|item| item.name == name).map(|item| item.value.clone()))
        };
        return resolve(written, rows, &by_any_name);
    };
    let item = (place as usize).checked_sub(1).and_then(|place| items.get(place));
    Ok(item
        .with_context(|| format!("`{clause} {place}` names none of the {} columns", items.len()))?
        .value
        .clone())
}

pub(super) fn limit(query: &Query) -> Result<Option<Limit>> {
    let (mut kept, skipped) = match &query.limit_clause {
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
            ensure!(
                limit_by.is_empty(),
                "`limit … by` is not supported: use `qualify row_number() over (…) <= n`"
            );
            (limit.clone(), offset.as_ref().map(|offset| &offset.value))
        }
        Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit.clone()), Some(offset)),
        None => (None, None),
    };
    if let Some(fetch) = &query.fetch {
        ensure!(!fetch.percent && !fetch.with_ties, "`fetch` takes neither `percent` nor `with ties`");
        kept = fetch.quantity.clone().or(Some(Sql::value(Value::Number("1".into(), false))));
    }
    if kept.is_none() && skipped.is_none() {
        return Ok(None);
    }
    Ok(Some(Limit {
        skipped: skipped.map_or(Ok(0), |rows| count(rows, "`offset`"))?,
        kept: kept.map_or(Ok(IdxSize::MAX as usize), |rows| count(&rows, "`limit`"))?,
    }))
}
