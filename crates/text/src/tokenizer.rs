//! A checkpoint's tokenizer, with what its pieces say about words.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow};
use ramflow_worker::{Part, random};
use rayon::prelude::*;

use crate::scheme::Scheme;
use crate::{CachedTokenizer, Template};

const SPECIAL: [&str; 5] = ["[CLS]", "[SEP]", "[PAD]", "[MASK]", "[UNK]"];
/// In UTF-8's bytes, and so in pieces.
const LONGEST_CHARACTER: usize = 4;

pub struct Tokenizer {
    input: CachedTokenizer,
    pieces: Vec<String>,
    traits: Vec<Traits>,
    pub cls: u32,
    pub sep: u32,
    pub pad: u32,
    pub mask: u32,
}

struct Traits {
    /// A byte-level piece may hold part of a character.
    stem: Box<[u8]>,
    is_partial: bool,
    follows_space: bool,
    continues: bool,
    /// Whether its word can go on after it.
    is_open: bool,
    alphabetic: bool,
    ordinary: bool,
}

/// As in BERT, each is a word, since no space tells where words end.
fn is_ideograph(letter: char) -> bool {
    matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}')
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() && !is_ideograph(letter)
}

impl Tokenizer {
    pub fn load(model: &Part) -> Result<Self> {
        let input = CachedTokenizer::load(model)?;
        let inner = &input.inner;
        let vocabulary = inner.get_vocab(true);
        let mut pieces = vec![String::new(); vocabulary.values().max().map_or(0, |&last| last as usize + 1)];
        for (piece, id) in vocabulary {
            pieces[id as usize] = piece;
        }
        let added = inner.get_added_tokens_decoder();
        let describe = |(id, piece): (usize, &String)| {
            let (stem, follows_space) = input.scheme.read(piece);
            let special = SPECIAL.contains(&piece.as_str())
                || added.get(&(id as u32)).is_some_and(|token| token.special);
            let ordinary = !(special || piece.is_empty() || piece.starts_with("[unused"));
            let text = String::from_utf8_lossy(&stem);
            let is_partial = matches!(text, Cow::Owned(_));
            let is_cut = |letter| is_partial && letter == char::REPLACEMENT_CHARACTER;
            let may_be_in_word = |letter| is_cut(letter) || is_in_word(letter);
            let continues =
                !follows_space && (input.is_word_piece() || (ordinary && text.starts_with(may_be_in_word)));
            let alphabetic = ordinary && text.chars().all(|letter| letter.is_alphabetic() || is_cut(letter));
            let is_open =
                input.is_word_piece() || (ordinary && text.chars().last().is_none_or(may_be_in_word));
            Traits { is_partial, follows_space, continues, is_open, alphabetic, ordinary, stem: stem.into() }
        };
        let template = Template::of(&input)?;
        let either =
            |bert: &str, roberta: &str| input.id(bert).or_else(|error| input.id(roberta).map_err(|_| error));
        Ok(Self {
            cls: template.opening,
            sep: template.closing,
            pad: either("[PAD]", "<pad>")?,
            mask: either("[MASK]", "<mask>")?,
            traits: pieces.iter().enumerate().map(describe).collect(),
            pieces,
            input,
        })
    }

    /// To byte-level BPE a word is another token after a line break than after a space. Here it is one word everywhere.
    fn evened(&self, text: &str) -> Option<String> {
        (self.input.scheme == Scheme::ByteLevel)
            .then(|| text.split_whitespace().flat_map(|word| [" ", word]).collect())
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        self.input.save(folder)
    }

    /// Equal for tokenizers with the same vocabulary and normalisation.
    pub fn fingerprint(&self) -> Result<String> {
        let description = serde_json::to_vec(&(&self.pieces, self.input.inner.get_normalizer()))?;
        Ok(format!("{:016x}", random::hash(0, description.into_iter().map(u64::from))))
    }

    /// Token ids, without `[CLS]` and `[SEP]`.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        self.input.encode(self.evened(text).as_deref().unwrap_or(text))
    }

    /// Token ids, and the range of characters that each came from.
    pub fn encode_with_offsets(&self, text: &str) -> Result<(Vec<u32>, Vec<Range<usize>>)> {
        let encoding = self.input.inner.encode_char_offsets(text, false).map_err(|error| anyhow!(error))?;
        let offsets = encoding.get_offsets().iter().map(|&(start, end)| start..end).collect();
        Ok((encoding.get_ids().to_vec(), offsets))
    }

    /// [`Self::encode`] for many texts, on all threads.
    pub fn encode_all(&self, texts: &[String]) -> Result<Vec<Vec<u32>>> {
        let evened: Option<Vec<_>> = texts.iter().map(|text| self.evened(text)).collect();
        self.input.encode_all(evened.as_deref().unwrap_or(texts), self.input.chunks())
    }

    pub fn vocabulary_size(&self) -> usize {
        self.pieces.len()
    }

    /// A token as the vocabulary spells it, such as `##der`.
    pub fn piece(&self, id: u32) -> &str {
        &self.pieces[id as usize]
    }

    pub fn piece_id(&self, piece: &str) -> Option<u32> {
        self.input.inner.token_to_id(piece)
    }

    /// A token's own characters, without `##` or another marker. It is empty for a part of a character.
    pub fn stem(&self, id: u32) -> &str {
        str::from_utf8(self.stem_bytes(id)).unwrap_or_default()
    }

    pub(crate) fn stem_bytes(&self, id: u32) -> &[u8] {
        &self.traits[id as usize].stem
    }

    pub fn continues_word(&self, id: u32) -> bool {
        self.traits[id as usize].continues
    }

    /// Neither special, unknown nor unused.
    pub fn is_ordinary(&self, id: u32) -> bool {
        self.traits[id as usize].ordinary
    }

    pub fn is_alphabetic(&self, ids: &[u32]) -> bool {
        let is_ascii = || ids.iter().all(|&id| self.stem_bytes(id).is_ascii());
        ids.iter().all(|&id| self.traits[id as usize].alphabetic)
            && ids.iter().any(|&id| !self.stem_bytes(id).is_empty())
            && (self.input.scheme != Scheme::ByteLevel
                || is_ascii()
                || self.spell(ids).chars().all(|it| it.is_alphabetic() || it == ' '))
    }

    /// The range of each word in `ids`. A punctuation mark is a word of its own.
    pub fn words<'a>(&'a self, ids: &'a [u32]) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut start = 0;
        let ends =
            (1..=ids.len()).filter(|&end| end == ids.len() || !self.are_joined(&ids[..end], &ids[end..]));
        ends.map(move |end| std::mem::replace(&mut start, end)..end)
    }

    fn are_joined(&self, before: &[u32], after: &[u32]) -> bool {
        let next = &self.traits[after[0] as usize];
        if !next.is_partial {
            return next.continues && self.is_open(before);
        }
        // The bytes of a curly quote look like those of a letter until they are all there.
        let is_inside_character = next.stem[0] & 0b1100_0000 == 0b1000_0000;
        let opening = || self.spell(&after[..after.len().min(LONGEST_CHARACTER)]);
        is_inside_character || (next.continues && self.is_open(before) && opening().starts_with(is_in_word))
    }

    /// Whether a word can go on after these pieces.
    fn is_open(&self, ids: &[u32]) -> bool {
        let Some(last) = ids.last().map(|&id| &self.traits[id as usize]) else { return false };
        let ending = || self.spell(&ids[ids.len().saturating_sub(LONGEST_CHARACTER)..]);
        last.is_open && (!last.is_partial || ending().ends_with(is_in_word))
    }

    /// What a word is known by. Outside WordPiece that is its bytes, since it has other pieces after a
    /// bracket or a hyphen than after a space.
    pub(crate) fn signature<'a>(&'a self, word: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        const END_OF_WORD: u32 = 256;
        let (as_ids, as_bytes) = if self.input.is_word_piece() { (word, &[][..]) } else { (&[][..], word) };
        let bytes = as_bytes.iter().flat_map(|&id| self.stem_bytes(id)).map(|&byte| u32::from(byte));
        let end = as_bytes.last().filter(|&&id| self.is_open(word) && !self.stem_bytes(id).is_empty());
        as_ids.iter().copied().chain(bytes).chain(end.map(|_| END_OF_WORD))
    }

    /// The same words, each with the same pieces wherever it stands, so that they can be counted.
    pub fn with_even_words<'a>(&self, articles: &'a [Vec<u32>]) -> Result<Cow<'a, [Vec<u32>]>> {
        if self.input.is_word_piece() {
            return Ok(articles.into());
        }
        let even = |ids: &Vec<u32>| {
            let mut even = Vec::with_capacity(ids.len());
            for word in self.words(ids).map(|word| &ids[word]) {
                if self.input.scheme == Scheme::Unigram && self.stem(word[0]).starts_with(is_ideograph) {
                    let bare = word.iter().map(|&id| self.piece_id(self.stem(id)).unwrap_or(id));
                    even.extend(bare);
                } else if !self.traits[word[0] as usize].follows_space && self.is_alphabetic(word) {
                    even.extend(self.encode(&self.spell(word))?);
                } else {
                    even.extend(word);
                }
            }
            Ok(even)
        };
        articles.par_iter().map(even).collect::<Result<Vec<_>>>().map(Cow::Owned)
    }

    /// Normalised text that tokenises back to `ids`.
    pub fn spell(&self, ids: &[u32]) -> String {
        let mut text = Vec::new();
        for &id in ids {
            text.extend((!text.is_empty() && self.traits[id as usize].follows_space).then_some(b' '));
            text.extend(self.stem_bytes(id));
        }
        String::from_utf8_lossy(&text).into_owned()
    }
}
