//! One table, however it is saved, gives the same bytes.

use ramflow_testkit::call;
use ramflow_worker::column;

use crate::{assert_says, fixture, scores, shown};

const CLEAN: &str = "id,response,score\n1342,café sign,1\n7,\"drum, loud\",2.5\n9,NA,3\n";

fn clean() -> Vec<u8> {
    scores().file("table", "clean.csv", CLEAN).run().bytes("rows")
}

#[test]
fn delimited_text_as_people_save_it() {
    let table = || call!("import-table", {});
    let (ratings, plain) = (clean(), table().file("table", "clean.csv", CLEAN).run().bytes("rows"));
    let semicolons = "id;response;score\n1342;café sign;1\n7;drum, loud;2,5\n9;NA;3\n";
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        semicolons.to_owned(),
        format!("sep=;\r\n{semicolons}"),
        semicolons.replace(';', "\t"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace('\n', "\n,,\n  \n"),
        CLEAN.replace("id,response,score", " ID , Response,SCORE "),
        CLEAN.replace("7,", "7.0, "),
        CLEAN.lines().map(|line| format!(",,{line}\n")).collect(),
        format!("Uses for a bowl\n{CLEAN}"),
        format!("Study:,Bowls\nExported:,today\n\n{CLEAN}"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(scores().file("table", "saved", &bytes).run().bytes("rows") == ratings, "{text}");
        assert!(table().file("table", "saved", &bytes).run().bytes("rows") == plain, "{text}");
    }
}

#[test]
fn json_as_lines_or_an_array() {
    let records = [
        r#"{"id": 1342.0, "response": "caf\u00e9 sign", "score": 1}"#,
        r#"{"score": "2.5", "ID": 7, "response": "drum, loud", "extra": [1]}"#,
        r#"{"id": "9", "response": "NA", "score": 3.0}"#,
    ];
    for text in [records.join("\n\n"), format!("[\n{}\n]", records.join(",\n"))] {
        assert!(scores().file("table", "saved", &text).run().bytes("rows") == clean(), "{text}");
    }
}

#[test]
fn parquet() {
    let columns = vec![
        ("ID", column::float([1342.0, 7.0, 9.0])),
        ("response", column::text(["café sign", "drum, loud", "NA"])),
        ("score", column::float([1.0, 2.5, 3.0])),
    ];
    assert!(scores().table("table", columns).run().bytes("rows") == clean());
}

#[test]
fn a_workbook_with_notes_and_a_title_whatever_its_name() {
    let outcome = scores().file("table", "wrong.csv", std::fs::read(fixture("uses.xlsx")).unwrap()).run();
    assert!(outcome.bytes("rows") == clean());
    assert_says(&outcome.log, &["only the sheet `Uses`", "row 3 is taken as the header"]);
}

#[test]
fn a_sheet_is_named_where_several_could_be_meant() {
    let workbook = fixture("uses.xlsx");
    assert_says(&call!("import-table", {}).input("table", &workbook).fail(), &["`Uses`, `Faults`"]);
    let log = call!("import-table", {"file": {"sheet": "Usses"}}).input("table", &workbook).fail();
    assert_says(&log, &["did you mean `Uses`?"]);
    let outcome = call!("import-table", {"file": {"sheet": "uses"}}).input("table", &workbook).run();
    assert_eq!(shown(&outcome, "rows", "id"), "1342|7|9");
}

#[test]
fn options_settle_what_cannot_be_told() {
    let file = b"response~score\nmore~notes\nresponse~score\ncaf\xe9~1,250\n";
    let outcome = call!("import-table", {
        "file": {"delimiter": "~", "encoding": "windows-1252", "header_row": 3, "decimal": "comma"}
    })
    .file("table", "odd.txt", file)
    .run();
    assert_eq!(shown(&outcome, "rows", "response"), "café");
    assert_eq!(shown(&outcome, "rows", "score"), "1.25");
}

#[test]
fn a_single_column_keeps_its_punctuation() {
    let file = "response\nhat, big\n\"tin\" drum\na 5\" nail; bent\n";
    let outcome = call!("import-ratings", {}).file("table", "uses.csv", file).run();
    assert_eq!(shown(&outcome, "rows", "response"), "hat, big|\"tin\" drum|a 5\" nail; bent");
}

#[test]
fn columns_are_described_whatever_their_cells_hold() {
    let file = "Uses\nThe Text;Rater 1;time\nhat;2,5;1,250\ndrum;high;NA\n7;;3\n";
    let outcome = call!("describe-table", {}).file("table", "uses.csv", file).run();
    let described = ["column", "filled", "numbers"].map(|name| crate::shown(&outcome, "columns", name));
    assert_eq!(described, ["the_text|rater_1|time", "3|2|2", "1|1|2"]);
}

#[test]
fn punctuation_does_not_decide_the_language() {
    let file = "id,response\n1,（画）！\n2,（砖头）？\n";
    let outcome = call!("describe-table", {}).file("table", "uses.csv", file).run();
    assert!(crate::shown(&outcome, "columns", "language").ends_with("|Mandarin"));
}

#[test]
fn xls_and_ods_are_read() {
    for name in ["uses.xls", "uses.ods"] {
        let outcome = crate::scores().input("table", &crate::fixture(name)).run();
        let read = ["id", "response", "label"].map(|column| crate::shown(&outcome, "rows", column));
        assert_eq!(read, ["1|2", "a hat|żółw", "0|1"], "{name}");
    }
}

#[test]
fn a_survey_s_header_rows_are_no_responses_and_its_answers_become_rows() {
    let survey = r#"ResponseId,brick_1,brick_2,rope_1,rope_2
Response ID,Uses for a brick - 1,Uses for a brick - 2,Uses for a rope - 1,Uses for a rope - 2
"{""ImportId"":""_recordId""}","{""ImportId"":""QID1_1""}","{""ImportId"":""QID1_2""}","{""ImportId"":""QID2_1""}","{""ImportId"":""QID2_2""}"
R_1,doorstop,,swing,
R_2,weight,pillow,belt,leash
"#;
    let outcome = ramflow_testkit::call!("read-responses", {}).file("table", "survey.csv", survey).run();
    assert_eq!(crate::shown(&outcome, "rows", "response"), "doorstop|swing|weight|pillow|belt|leash");
    assert_eq!(crate::shown(&outcome, "rows", "prompt"), "brick|rope|brick|brick|rope|rope");
}

#[test]
fn a_prompt_with_a_single_answer_is_not_lost_among_the_others() {
    let survey = "id,q1,brick_1,brick_2,rope_1,hat_1,hat_2\n1,female,wall,step,swing,,bowl\n";
    let outcome = ramflow_testkit::call!("read-responses", {}).file("table", "survey.csv", survey).run();
    assert_eq!(crate::shown(&outcome, "rows", "response"), "wall|step|swing|bowl");
}
