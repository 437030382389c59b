//! The top of a ranked list of rare tokens, and where they occur in a text.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashMapExt};
use ramflow_worker::Table;
use tokenizers::Model;
use tokenizers::models::bpe::BPE;

use crate::Tokenizer;

/// The Parquet metadata that holds the BPE model of a list of `bpe` tokens.
pub const BPE_KEY: &str = "ramflow.bpe";

/// What a rare token is a unit of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// One of the model's own subword units, spelled as its vocabulary does.
    Piece,
    /// A unit of a BPE trained on the corpus. It matches the model's pieces that it overlaps.
    Bpe,
    Word,
    Bigram,
    Span,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Piece, Self::Bpe, Self::Word, Self::Bigram, Self::Span];

    pub fn name(self) -> &'static str {
        match self {
            Self::Piece => "piece",
            Self::Bpe => "bpe",
            Self::Word => "word",
            Self::Bigram => "bigram",
            Self::Span => "span",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct RareToken {
    pub text: String,
    pub kind: Kind,
    /// Its row in the list, from 1.
    pub rank: usize,
}

/// The rarest `share` of a list. Only `token` is needed: without `quantile` the rows' order is
/// the ranking, and without `kind` each token is a word or a phrase.
pub fn top_share(list: &Table, share: f64) -> Result<Vec<RareToken>> {
    let rows = list.rows();
    let quantiles = match list.has("quantile") {
        true => list.numbers("quantile")?,
        false => (0..rows).map(|row| row as f64 / rows as f64).collect(),
    };
    let kinds = if list.has("kind") { list.texts("kind")? } else { vec![Kind::Word.name().into(); rows] };
    let mut tokens = Vec::new();
    for (row, text) in list.texts("token")?.into_iter().enumerate() {
        let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.name() == kinds[row]) else {
            let known = Kind::ALL.map(Kind::name).join(", ");
            bail!(
                "{}, row {}: `{}` is not a kind of token\nhint: use {known}",
                list.label(),
                row + 1,
                kinds[row]
            );
        };
        if quantiles[row] < share {
            tokens.push(RareToken { text, kind, rank: row + 1 });
        }
    }
    Ok(tokens)
}

/// One occurrence of a rare token.
#[derive(Debug, Clone, PartialEq)]
pub struct Match {
    /// Positions in the ids that were searched.
    pub range: Range<usize>,
    /// An index into [`RareSet::tokens`].
    pub token: usize,
}

pub struct RareSet<'a> {
    tokenizer: &'a Tokenizer,
    tokens: Vec<RareToken>,
    pieces: HashMap<u32, usize>,
    phrases: Trie,
    bpe: Option<(BPE, HashMap<String, usize>)>,
}

impl<'a> RareSet<'a> {
    pub fn load(list: &Table, share: f64, tokenizer: &'a Tokenizer) -> Result<Self> {
        let bpe = list.metadata(BPE_KEY).map(serde_json::from_str).transpose()?;
        Self::new(top_share(list, share)?, bpe, tokenizer).with_context(|| list.label().to_owned())
    }

    pub fn new(tokens: Vec<RareToken>, bpe: Option<BPE>, tokenizer: &'a Tokenizer) -> Result<Self> {
        let (mut pieces, mut phrases) = (HashMap::new(), Trie::new());
        let mut bpe = bpe.map(|model| (model, HashMap::new()));
        for (index, token) in tokens.iter().enumerate() {
            match token.kind {
                Kind::Piece => {
                    let Some(id) = tokenizer.piece_id(&token.text).filter(|&id| tokenizer.is_ordinary(id))
                    else {
                        bail!(
                            "`{}` is not an ordinary piece of this model\nhint: give `rare-tokens` the same `model`",
                            token.text
                        );
                    };
                    pieces.entry(id).or_insert(index);
                }
                Kind::Bpe => {
                    let (_, units) = bpe.as_mut().context(
                        "its BPE model is gone\nhint: pass the output of `rare-tokens` on unchanged",
                    )?;
                    units.entry(token.text.clone()).or_insert(index);
                }
                Kind::Word | Kind::Bigram | Kind::Span => {
                    let ids = tokenizer.encode(&token.text)?;
                    // Every unknown word is the same token, so a phrase with one would match others.
                    if !ids.is_empty() && ids.iter().all(|&id| tokenizer.is_ordinary(id)) {
                        phrases.insert(
                            tokenizer.words(&ids).flat_map(|word| tokenizer.signature(&ids[word])),
                            index,
                        );
                    }
                }
            }
        }
        Ok(Self { tokenizer, tokens, pieces, phrases, bpe })
    }

    pub fn tokens(&self) -> &[RareToken] {
        &self.tokens
    }

    /// Every occurrence, word by word. Bigrams, spans and BPE units may overlap each other.
    pub fn find(&self, ids: &[u32]) -> Vec<Match> {
        let mut found = Vec::new();
        for word in self.tokenizer.words(ids) {
            self.find_phrases(ids, word.start, &mut found);
            if !self.pieces.is_empty() {
                let at = |position| {
                    Some(Match { range: position..position + 1, token: *self.pieces.get(&ids[position])? })
                };
                found.extend(word.clone().filter_map(at));
            }
            self.find_bpe_units(ids, word, &mut found);
        }
        found
    }

    fn find_phrases(&self, ids: &[u32], start: usize, found: &mut Vec<Match>) {
        let (rest, mut node) = (&ids[start..], Trie::ROOT);
        for word in self.tokenizer.words(rest) {
            let next = self.phrases.follow(node, self.tokenizer.signature(&rest[word.clone()]));
            match next {
                // A lone space, as before an ideograph, neither starts a phrase nor ends one.
                Some(next) if next == node && node != Trie::ROOT => {}
                Some(next) if next != node => {
                    let range = start..start + word.end;
                    found.extend(self.phrases.ends[next as usize].map(|token| Match { range, token }));
                    node = next;
                }
                _ => return,
            }
        }
    }

    fn find_bpe_units(&self, ids: &[u32], word: Range<usize>, found: &mut Vec<Match>) {
        let Some((model, units)) = &self.bpe else { return };
        let pieces = &ids[word.clone()];
        if !self.tokenizer.is_alphabetic(pieces) {
            return;
        }
        let text = self.tokenizer.spell(pieces);
        let position_of = |byte: usize| {
            let mut end = 0;
            let before = pieces.iter().take_while(|&&id| {
                end += self.tokenizer.stem_bytes(id).len();
                end <= byte
            });
            word.start + before.count()
        };
        // The model drops letters that it never saw, so its offsets cannot be trusted.
        let mut searched = 0;
        for unit in model.tokenize(&text).unwrap_or_default() {
            let Some(start) = text[searched..].find(&unit.value).map(|skip| searched + skip) else {
                continue;
            };
            searched = start + unit.value.len();
            if let Some(&token) = units.get(&unit.value) {
                found.push(Match { range: position_of(start)..position_of(searched - 1) + 1, token });
            }
        }
    }
}

/// Phrases' signatures, by their common beginnings.
struct Trie {
    edges: HashMap<(u32, u32), u32>,
    ends: Vec<Option<usize>>,
}

impl Trie {
    const ROOT: u32 = 0;

    fn new() -> Self {
        Self { edges: HashMap::new(), ends: vec![None] }
    }

    fn insert(&mut self, symbols: impl Iterator<Item = u32>, value: usize) {
        let mut node = Self::ROOT;
        for symbol in symbols {
            node = *self.edges.entry((node, symbol)).or_insert_with(|| {
                self.ends.push(None);
                self.ends.len() as u32 - 1
            });
        }
        self.ends[node as usize].get_or_insert(value);
    }

    fn follow(&self, node: u32, mut symbols: impl Iterator<Item = u32>) -> Option<u32> {
        symbols.try_fold(node, |node, symbol| self.edges.get(&(node, symbol)).copied())
    }
}
