//! Window functions. The rows are sorted once for each, and each row's frame is a range of them.

mod frames;
mod sliding;

use anyhow::{Context, Result, bail, ensure};
use polars::prelude::*;
use sqlparser::ast::{
    Expr as Sql, Function, Ident, NamedWindowDefinition, NamedWindowExpr, OrderByOptions, WindowSpec,
    WindowType,
};

use super::order::Order;
use super::relation::{Id, Relation, new_id};
use super::syntax::{arguments, bottom_up, count, is_distinct, name_of, number, reference};
use super::{Scope, aggregate};
use frames::Layout;

pub fn is_window(node: &Sql) -> bool {
    matches!(node, Sql::Function(function) if function.over.is_some())
}

/// Writes the definitions of the `window` clause where they are used.
pub fn spell_out(written: &Sql, definitions: &[NamedWindowDefinition]) -> Result<Sql> {
    let mut spelt = written.clone();
    bottom_up(&mut spelt, |node| {
        if let Sql::Function(Function { over: Some(over), .. }) = node {
            *over = WindowType::WindowSpec(match over {
                WindowType::NamedWindow(name) => defined(name, definitions)?,
                WindowType::WindowSpec(spec) => extended(spec, definitions)?,
            });
        }
        Ok(())
    })?;
    Ok(spelt)
}

fn defined(name: &Ident, definitions: &[NamedWindowDefinition]) -> Result<WindowSpec> {
    let place = definitions.iter().position(|it| it.0.value.eq_ignore_ascii_case(&name.value));
    let place = place.with_context(|| format!("the window '{}' was not found", name.value))?;
    match &definitions[place].1 {
        NamedWindowExpr::NamedWindow(other) => defined(other, &definitions[..place]),
        NamedWindowExpr::WindowSpec(spec) => extended(spec, &definitions[..place]),
    }
}

fn extended(spec: &WindowSpec, definitions: &[NamedWindowDefinition]) -> Result<WindowSpec> {
    let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
    let mut base = defined(name, definitions)?;
    base.partition_by.extend_from_slice(&spec.partition_by);
    base.order_by.extend_from_slice(&spec.order_by);
    Ok(WindowSpec { window_frame: spec.window_frame.clone().or(base.window_frame.clone()), ..base })
}

/// Has `value` read a new column of `rows` in place of each window function.
pub fn compute_all(scope: &Scope, rows: &mut Relation, value: &mut Sql) -> Result<()> {
    bottom_up(value, |node| {
        if let Sql::Function(function) = &*node
            && let Some(WindowType::WindowSpec(spec)) = &function.over
        {
            *node = reference(&compute(scope, rows, function, spec)?);
        }
        Ok(())
    })
}

fn compute(scope: &Scope, rows: &mut Relation, function: &Function, spec: &WindowSpec) -> Result<Id> {
    let (name, given) = (name_of(function), arguments(function));
    ensure!(function.null_treatment.is_none(), "`ignore nulls` is not supported");
    let partition = scope.values(rows, &spec.partition_by)?;
    let partition = [rows.outer_ids(), rows.add_all(partition)].concat();
    let order = Order::compute(scope, rows, &spec.order_by)?;
    let covers_partition = name == "last" || (spec.window_frame.is_none() && order.is_empty());
    let figure = (covers_partition && aggregate::sums_up(function))
        .then(|| aggregate::figure(scope, rows, function))
        .transpose()?;
    let mut value = given.first().map_or(Ok(lit(true)), |first| scope.value(rows, first))?;
    if let Some(test) = &function.filter {
        value = when(scope.truth(rows, test)?).then(value).otherwise(lit(NULL));
    }
    let (value, place) = (rows.add(value), new_id());

    let all = rows.materialise()?;
    let mut by_partition = Order::default();
    partition.iter().for_each(|id| by_partition.push(id.clone(), OrderByOptions::default()));
    let read = figure.iter().flat_map(|figure| figure.clone().meta().root_names());
    let read: PlIndexSet<_> =
        read.chain(partition.iter().chain(order.ids()).chain([&value]).cloned()).collect();
    let sorted = by_partition.then(&order).sort(all.select(read)?.with_row_index(place.clone(), None)?)?;
    let layout = Layout::of(&sorted, &partition, order.ids())?;
    let values = sorted.column(&value)?.as_materialized_series().rechunk();
    let frames = || layout.frames(spec, &sorted, order.ids());
    let pick = |places: Vec<Option<usize>>| {
        values.take(&places.into_iter().map(|it| it.map(|it| it as IdxSize)).collect::<IdxCa>())
    };

    let mut fallback = None;
    let computed = match (name.as_str(), &given[..], figure) {
        (.., Some(figure)) => {
            let (numbers, id) = (layout.partition_numbers(), new_id());
            let numbered = sorted.hstack(&[numbers.clone().with_name(id.clone()).into_column()])?;
            let figures = aggregate::summarise(numbered.lazy(), &[id], vec![figure.alias("figure")])?;
            figures.column("figure")?.as_materialized_series().take(&numbers)?
        }
        _ if is_distinct(function) => {
            bail!("`{name}(distinct …)` cannot have `order by` or a frame in `over`")
        }
        ("row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist", [], _) => layout.ranks(&name),
        ("ntile", [tiles], _) => layout.tiles(count(tiles, "`ntile`")?)?,
        ("lag" | "lead", [_, rest @ ..], _) if rest.len() < 3 => {
            let steps = rest.first().map_or(Some(1.0), |steps| number(steps));
            let steps =
                steps.with_context(|| format!("`{name}` takes a number of rows, written out"))? as isize;
            let places = layout.shifted(if name == "lag" { -steps } else { steps });
            fallback = rest.get(1).map(|default| {
                (BooleanChunked::from_iter_values(new_id(), places.iter().map(Option::is_none)), *default)
            });
            pick(places)?
        }
        ("first_value" | "first", [_], _) => {
            pick(frames()?.into_iter().map(|mut frame| frame.next()).collect())?
        }
        ("last_value", [_], _) => pick(frames()?.into_iter().map(|mut frame| frame.next_back()).collect())?,
        ("nth_value", [_, nth], _) => {
            let skipped = count(nth, "`nth_value`")?.checked_sub(1).context("`nth_value` counts from 1")?;
            pick(frames()?.into_iter().map(|mut frame| frame.nth(skipped)).collect())?
        }
        (_, [] | [_], _) if aggregate::sums_up(function) => sliding::summarise(&name, &values, &frames()?)?,
        _ => bail!("`{name}` with {} arguments is not supported with this `over`", given.len()),
    };

    let (id, back) = (new_id(), sorted.column(&place)?.arg_sort(SortOptions::default()));
    let mut added = vec![computed.take(&back)?.with_name(id.clone()).into_column()];
    added.extend(
        fallback
            .as_ref()
            .map(|(is_outside, _)| is_outside.take(&back).map(IntoColumn::into_column))
            .transpose()?,
    );
    rows.frame = all.hstack(&added)?.lazy();
    let Some((is_outside, default)) = fallback else { return Ok(id) };
    let default = scope.value(rows, default)?;
    Ok(rows.add(when(col(is_outside.name().clone())).then(default).otherwise(col(id))))
}
