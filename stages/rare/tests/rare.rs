use std::collections::BTreeSet;

use ramflow_testkit::{
    Call, Outcome, call, distilroberta, in_repository, json, part, peer, public_data, small_models, tiny_bert,
};
use ramflow_text::{RareSet, Tokenizer, top_share};
use ramflow_worker::column;

/// The lines of the sample's articles, in plain letters.
fn paragraphs() -> Vec<String> {
    let xml = std::fs::read_to_string(in_repository("pipelines/sample/corpus.xml")).unwrap();
    let plain = |line: &str| {
        line.chars().filter(|letter| letter.is_ascii_alphanumeric() || " .,-é".contains(*letter)).collect()
    };
    xml.lines().filter(|line| line.len() > 150).map(plain).collect()
}

fn on(call: Call, texts: &[impl AsRef<str>]) -> Call {
    call.input("model", tiny_bert()).table("corpus", vec![("text", column::text(texts))])
}

fn tokens(outcome: &Outcome) -> Vec<String> {
    outcome.table("tokens").texts("token").unwrap()
}

fn tokenizer() -> Tokenizer {
    Tokenizer::load(&part(tiny_bert())).unwrap()
}

#[test]
fn idf_agrees_with_scikit_learn() {
    let expected = peer("document_frequencies.py", &json!({"texts": paragraphs(), "min_documents": 2}));
    let table = on(call!("rare-tokens", {"method": "idf"}), &paragraphs()).threads(2).run().table("tokens");
    let (words, idfs) = (table.texts("token").unwrap(), table.numbers("idf").unwrap());
    assert!(words.len() > 300 && words.len() == expected.as_object().unwrap().len());
    for (word, idf) in words.iter().zip(&idfs) {
        assert!((idf - expected[word].as_f64().unwrap()).abs() < 1e-12, "{word}");
    }
    assert!(idfs.is_sorted_by(|a, b| a >= b));
}

#[test]
fn every_tokenizer_counts_and_finds_a_word_wherever_it_stands() {
    let texts = [
        "the glaze, fraying; a part",
        "enamel (fraying) half-glaze l'enamel",
        "apart 纸 用纸",
        "a “glaze” and the enamel’s ‘fraying’",
    ];
    let models = small_models().iter().map(|model| model.as_path()).chain([distilroberta()]);
    for (model, knows_chinese) in models.zip([false, false, true, true, true]) {
        let call = call!("rare-tokens", {"method": "idf", "min_documents": 1}).input("model", model);
        let table = call.table("corpus", vec![("text", column::text(texts))]).run().table("tokens");
        let counts =
            Vec::from_iter(table.texts("token").unwrap().into_iter().zip(table.numbers("count").unwrap()));
        let tokenizer = Tokenizer::load(&part(model)).unwrap();
        let set = RareSet::load(&table, 1.0, &tokenizer).unwrap();
        let found = Vec::from_iter(texts.iter().flat_map(|text| set.find(&tokenizer.encode(text).unwrap())));
        let expected = [("enamel", 3), ("fraying", 3), ("glaze", 3), ("part", 1), ("apart", 1), ("纸", 2)];
        for &(word, times) in &expected[..5 + usize::from(knows_chinese)] {
            let counted = Vec::from_iter(counts.iter().filter(|row| row.0 == word).map(|row| row.1));
            let matches = found.iter().filter(|it| set.tokens()[it.token].text == word).count();
            assert_eq!((counted, matches), (vec![times as f64], times), "{word} in {model:?}");
        }
    }
}

#[test]
fn the_cap_keeps_the_most_frequent_candidates() {
    let texts = ["cat cat cat dog dog eel fox 42", "cat dog eel fox fox fox fox 42", "cat yak"];
    assert_eq!(
        tokens(&on(call!("rare-tokens", {"method": "idf"}), &texts).run()),
        ["eel", "dog", "fox", "cat"]
    );
    assert_eq!(
        tokens(&on(call!("rare-tokens", {"method": "idf", "max_candidates": 2}), &texts).run()),
        ["fox", "cat"]
    );
    let log = on(call!("rare-tokens", {"method": "idf", "min_documents": 4}), &texts).fail();
    assert!(log.contains("no candidate") && log.contains("hint: lower `min_documents`"), "{log}");
}

#[test]
fn subwords_are_the_seen_alphabetic_pieces_by_rising_count() {
    let outcome =
        on(call!("rare-tokens", {"method": "subword"}), &["The squander, 42 🙂", "the sq the"]).run();
    assert_eq!(tokens(&outcome), ["##der", "##uan", "sq", "the"]);
    assert_eq!(outcome.table("tokens").numbers("count").unwrap(), [1.0, 1.0, 2.0, 3.0]);
    assert_eq!(outcome.table("clusters").rows(), 0);
}

#[test]
fn bpe_merges_as_in_the_paper_s_example() {
    let words = [("hug ", 10), ("pug ", 5), ("pun ", 12), ("bun ", 4), ("hugs ", 5)]
        .map(|(word, count)| word.repeat(count));
    let list = on(call!("rare-tokens", {"method": "subword", "bpe_units": 10}), &words).run().table("tokens");
    assert_eq!(list.texts("token").unwrap(), ["b", "s", "ug", "hug", "un", "p"]);
    assert_eq!(list.numbers("count").unwrap(), [4.0, 5.0, 5.0, 15.0, 16.0, 17.0]);

    let tokenizer = tokenizer();
    let ids = tokenizer.encode("a pun, a bun").unwrap();
    let found = RareSet::load(&list, 0.1, &tokenizer).unwrap().find(&ids);
    assert_eq!(
        found.iter().map(|found| tokenizer.spell(&ids[found.range.clone()])).collect::<Vec<_>>(),
        ["bun"]
    );
}

#[test]
fn word_vectors_and_their_mixture_agree_with_the_peers() {
    let words = |text: &String| {
        text.to_lowercase()
            .split(' ')
            .filter(|word| !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphabetic()))
            .take(20)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let texts: Vec<_> = paragraphs().iter().map(words).collect();
    let call = call!("rare-tokens", {"method": "cluster", "clusters": 2, "min_documents": 1, "contexts": 1000, "context_length": 200, "precision": "f32"});
    let outcome = on(call, &texts).run();
    let expected = peer(
        "context_vectors.py",
        &json!({"checkpoint": tiny_bert(), "texts": texts, "smallest": tokens(&outcome)}),
    );
    let bic = outcome.table("clusters").numbers("bic").unwrap()[0];
    assert!((bic / expected.as_f64().unwrap() - 1.0).abs() < 2e-5, "{bic} against {expected}");
}

#[test]
fn clustering_keeps_the_smallest_cluster_and_says_if_it_is_not_the_rarest() {
    for (method, kind, words) in
        [("cluster", "word", 1..=1), ("bigram", "bigram", 2..=2), ("span", "span", 1..=10)]
    {
        let outcome =
            on(call!("rare-tokens", {"method": method, "max_candidates": 500}), &paragraphs()).run();
        let (list, clusters) = (outcome.table("tokens"), outcome.table("clusters"));
        let (sizes, medians) = (clusters.numbers("size").unwrap(), clusters.numbers("median_count").unwrap());
        assert!(sizes.len() == 3 && sizes.is_sorted() && sizes[0] == list.rows() as f64);
        assert_eq!(outcome.log.contains("not the rarest"), medians.iter().any(|median| *median < medians[0]));
        assert!(list.numbers("count").unwrap().is_sorted());
        assert!(list.texts("kind").unwrap().iter().all(|found| found == kind));
        assert!(tokens(&outcome).iter().all(|token| words.contains(&token.split(' ').count())));
    }
}

#[test]
fn any_share_of_the_union_is_the_union_of_that_share() {
    let lists = ["idf", "cluster", "union"]
        .map(|method| on(call!("rare-tokens", {"method": method}), &paragraphs()).run().table("tokens"));
    for share in [0.15, 0.3, 1.0] {
        let [idf, cluster, union] = lists.each_ref().map(|list| {
            BTreeSet::from_iter(top_share(list, share).unwrap().into_iter().map(|token| token.text))
        });
        assert_eq!(idf.len(), (lists[0].rows() as f64 * share).ceil() as usize);
        assert_eq!(union, &idf | &cluster);
    }
}

#[test]
fn threads_change_no_byte_of_a_counted_list() {
    for params in [json!({"method": "idf", "max_types": 400}), json!({"method": "subword", "bpe_units": 300})]
    {
        let run = |threads| {
            on(call!("rare-tokens", (params.clone())), &paragraphs()).threads(threads).run().bytes("tokens")
        };
        assert!(run(1) == run(3), "{params}");
    }
}

#[test]
fn a_dictionary_gives_its_entries_that_occur() {
    let call = || {
        on(
            call!("rare-tokens", {"method": "dictionary"}),
            &["A quern, a Quern and wattle and daub.", "Querns of the café"],
        )
    };
    let outcome =
        call().file("dictionary", "words.txt", "\u{feff}QUERN\nunseen\nwattle_and_daub\nCafé\nquern\n").run();
    assert_eq!(tokens(&outcome), ["cafe", "wattle and daub", "quern"]);
    let log = call().file("dictionary", "words.txt", b"quern\ncaf\xe9\n").fail();
    assert!(log.contains("words.txt, line 2: not UTF-8"), "{log}");
}

#[test]
fn the_published_dictionaries_are_read() {
    for (name, columns) in [("rw.txt", 1), ("dataset.tsv", 2), ("n2v.definitional.dataset.test.txt", 1)] {
        let Some(path) = public_data(name) else { return };
        let text = std::fs::read_to_string(&path).unwrap();
        let cells = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .flat_map(|line| line.split('\t').take(columns));
        let words: BTreeSet<_> = cells
            .filter(|cell| cell.len() > 1 && cell.bytes().all(|letter| letter.is_ascii_lowercase()))
            .collect();
        let call = call!("rare-tokens", {"method": "dictionary", "dictionary_columns": columns})
            .input("dictionary", &path);
        let found = tokens(&on(call, &Vec::from_iter(&words)).run());
        assert!(words.len() > 200 && words.iter().all(|word| found.contains(&word.to_string())), "{name}");
    }
}
