use polars::prelude::*;
use ramflow_testkit::{json, peer};
use serde_json::Value;

use crate::query::Statement;
use crate::{input, output, plan};

fn table(columns: &Value) -> LazyFrame {
    let column = |(name, values): (&String, &Value)| {
        let values = values.as_array().unwrap().iter();
        match name.as_str() {
            "s" | "g" => Column::new(name.into(), values.map(Value::as_str).collect::<Vec<_>>()),
            "x" => Column::new(name.into(), values.map(Value::as_f64).collect::<Vec<_>>()),
            _ => Column::new(name.into(), values.map(Value::as_i64).collect::<Vec<_>>()),
        }
    };
    DataFrame::new_infer_height(columns.as_object().unwrap().iter().map(column).collect()).unwrap().lazy()
}

/// Numbers are rounded, and true is 1, as in SQLite.
fn cell(value: Value) -> String {
    value.as_f64().map_or(value.to_string(), |number| format!("{:.6}", number + 1.23e-9))
}

fn rows(query: &str, tables: &[(String, LazyFrame)]) -> anyhow::Result<Vec<Vec<String>>> {
    let answer = plan::plan(&Statement::parse(query, &Default::default())?, tables.to_vec())?;
    let result = answer.order.sort(answer.frame.collect_with_engine(Engine::Streaming)?.unwrap_single())?;
    let value = |id: &str, row| {
        let value = result[id].get(row).unwrap();
        cell(value.get_str().map_or(json!(value.extract::<f64>()), |text| json!(text)))
    };
    Ok((0..result.height()).map(|row| answer.names.iter().map(|(id, _)| value(id, row)).collect()).collect())
}

#[test]
fn generated_queries_agree_with_sqlite() {
    let seed: u64 = std::env::var("RAMFLOW_SQL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let truth = peer("sqlite_answers.py", &json!({"seed": seed, "queries": 2000}));
    let tables: Vec<_> =
        truth["tables"].as_object().unwrap().iter().map(|(name, it)| (name.clone(), table(it))).collect();
    let (cases, mut refused, mut wrong) = (truth["cases"].as_array().unwrap(), Vec::new(), Vec::new());
    for case in cases {
        let query = case["query"].as_str().unwrap();
        let expected: Vec<Vec<Value>> = serde_json::from_value(case["rows"].clone()).unwrap();
        let mut expected: Vec<Vec<_>> =
            expected.into_iter().map(|row| row.into_iter().map(cell).collect()).collect();
        match rows(query, &tables) {
            Err(error) => refused.push(format!("{query}\n  {}", error.to_string().lines().next().unwrap())),
            Ok(mut got) => {
                if case["ordered"] == false {
                    got.sort();
                    expected.sort();
                }
                wrong.extend((got != expected).then(|| format!("{query}\n  {got:?}\n  {expected:?}")));
            }
        }
    }
    wrong.sort_by_key(String::len);
    refused.sort_by_key(String::len);
    println!("{} of {} refused\n{}", refused.len(), cases.len(), refused.join("\n"));
    assert!(wrong.is_empty(), "{} differ\n{}", wrong.len(), wrong.join("\n"));
    assert!(cases.len() == 2000 && refused.len() < 20);
}

#[test]
fn a_sort_in_pieces_gives_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let piece = |part: i64| {
        let numbers: Vec<_> =
            (0..3000).map(|row| (row % 11 > 0).then_some((row * 7919 + part) % 500)).collect();
        df!("k" => numbers, "part" => vec![part.to_string(); 3000]).unwrap().lazy()
    };
    let table = concat((0..5).map(piece).collect::<Vec<_>>(), UnionArgs::default()).unwrap();
    let sorted = |name: &str, bytes| {
        let statement =
            Statement::parse("select part from t order by k desc nulls last", &Default::default()).unwrap();
        let (answer, path) =
            (plan::plan(&statement, vec![("t".into(), table.clone())]).unwrap(), folder.path().join(name));
        assert_eq!(output::write(answer, &path, folder.path(), bytes).unwrap(), 15_000);
        assert_eq!(input::scan_file(&path, name).unwrap().collect().unwrap().shape(), (15_000, 1));
        std::fs::read(path).unwrap()
    };
    assert!(sorted("whole", usize::MAX) == sorted("pieces", 1));
}

#[test]
fn a_join_gives_the_same_file_in_whatever_order_its_rows_come() {
    let folder = tempfile::tempdir().unwrap();
    // Three row groups, with ties in each column, and zeros that differ only in their sign.
    let ids: Vec<i64> = (0..140_000).collect();
    let groups: Vec<_> = ids.iter().map(|id| (id % 97 > 0).then_some(id % 50_000)).collect();
    let values: Vec<_> =
        ids.iter().map(|id| [0.0, -0.0, 1.5, f64::NAN, -f64::NAN, -0.0, 0.0][*id as usize % 7]).collect();
    let (a, b) = (df!("id" => &ids, "g" => groups).unwrap(), df!("id" => &ids, "x" => values).unwrap());
    let joined = |name: &str, a: &DataFrame| {
        let statement =
            Statement::parse("select g, x from a join b using (id)", &Default::default()).unwrap();
        let tables = vec![("a".into(), a.clone().lazy()), ("b".into(), b.clone().lazy())];
        let path = folder.path().join(name);
        output::write(plan::plan(&statement, tables).unwrap(), &path, folder.path(), usize::MAX).unwrap();
        (input::scan_file(&path, name).unwrap().collect().unwrap(), std::fs::read(path).unwrap())
    };
    let (rows, bytes) = joined("forward", &a);
    assert!(bytes == joined("backward", &a.reverse()).1);
    let unsorted =
        df!("g" => a["g"].as_materialized_series(), "x" => b["x"].as_materialized_series()).unwrap();
    let options = SortMultipleOptions::default().with_nulls_last(true);
    assert!(rows.equals_missing(&unsorted.sort(["g", "x"], options).unwrap()));
}

#[test]
fn distinct_texts_are_written_whole() {
    let folder = tempfile::tempdir().unwrap();
    let texts: Vec<_> = (0..5000).map(|row| (row > 0).then(|| format!("a text of its own, {row}"))).collect();
    let (rows, path) = (df!("text" => texts).unwrap(), folder.path().join("rows"));
    let statement = Statement::parse("select * from t", &Default::default()).unwrap();
    let answer = plan::plan(&statement, vec![("t".into(), rows.clone().lazy())]).unwrap();
    output::write(answer, &path, folder.path(), usize::MAX).unwrap();
    assert!(input::scan_file(&path, "rows").unwrap().collect().unwrap().equals_missing(&rows));
}
