//! Counts a corpus's alphabetic pieces, words or bigrams, on all threads and in bounded memory.

use anyhow::Result;
use foldhash::HashMap;
use ramflow_text::{Corpus, Kind, Tokenizer};
use ramflow_worker::random;
use rayon::prelude::*;

use crate::ranking::{Frequency, Tally};

const SHARDS: usize = 64;

/// Exact frequencies of units, each a run of token ids.
///
/// Past `capacity` it keeps only the units whose hash begins with one more zero bit. What remains is
/// a uniform sample of the distinct units, the same whatever the order or the threads.
pub struct Counter {
    shards: Vec<HashMap<Box<[u32]>, Frequency>>,
    capacity: usize,
    seed: u64,
    halvings: u32,
}

impl Counter {
    pub fn new(capacity: usize, seed: u64) -> Self {
        Self { shards: vec![HashMap::default(); SHARDS], capacity, seed, halvings: 0 }
    }

    pub fn add<'a, I>(&mut self, articles: &'a [Vec<u32>], units: impl Fn(&'a [u32]) -> I + Sync)
    where
        I: Iterator<Item = &'a [u32]>,
    {
        let (seed, halvings) = (self.seed, self.halvings);
        let tally = |articles: &'a [Vec<u32>]| {
            let mut shards: Vec<HashMap<&[u32], Tally>> = vec![HashMap::default(); SHARDS];
            let place = |unit: &[u32]| {
                let hash = hash(seed, unit);
                (hash.leading_zeros() >= halvings).then_some(hash as usize % SHARDS)
            };
            // Most words are one token, which an array counts without hashing.
            let (mut by_id, mut single_tokens) = (Vec::new(), Vec::new());
            for (number, article) in (0..).zip(articles) {
                for unit in units(article) {
                    if let &[id] = unit {
                        if by_id.len() <= id as usize {
                            by_id.resize(id as usize + 1, Tally::default());
                        }
                        let tally = &mut by_id[id as usize];
                        single_tokens.extend((tally.frequency.count == 0).then_some(unit));
                        tally.add(number);
                    } else if let Some(shard) = place(unit) {
                        shards[shard].entry(unit).or_default().add(number);
                    }
                }
            }
            for unit in single_tokens {
                if let Some(shard) = place(unit) {
                    shards[shard].insert(unit, by_id[unit[0] as usize]);
                }
            }
            shards
        };
        let per_thread = articles.len().div_ceil(2 * rayon::current_num_threads()).max(1);
        let tallies: Vec<_> = articles.par_chunks(per_thread).map(tally).collect();
        self.shards.par_iter_mut().enumerate().for_each(|(index, shard)| {
            for (&unit, tally) in tallies.iter().flat_map(|shards| &shards[index]) {
                match shard.get_mut(unit) {
                    Some(frequency) => *frequency += tally.frequency,
                    None => drop(shard.insert(unit.into(), tally.frequency)),
                }
            }
        });
        self.fit();
    }

    /// Adds another counter's units. It must have halved only with this seed, and no more than this one.
    pub fn merge(&mut self, units: impl Iterator<Item = (Vec<u32>, Frequency)>) {
        for (unit, frequency) in units {
            let hash = hash(self.seed, &unit);
            if hash.leading_zeros() >= self.halvings {
                *self.shards[hash as usize % SHARDS].entry(unit.into()).or_default() += frequency;
            }
        }
        self.fit();
    }

    fn fit(&mut self) {
        while self.shards.iter().map(HashMap::len).sum::<usize>() > self.capacity {
            self.halve_to(self.halvings + 1);
        }
    }

    /// Thins the sample, unless it has been halved so often already.
    pub fn halve_to(&mut self, halvings: u32) {
        if halvings > self.halvings {
            self.halvings = halvings;
            let kept = |unit: &[u32]| hash(self.seed, unit).leading_zeros() >= halvings;
            self.shards.par_iter_mut().for_each(|shard| shard.retain(|unit, _| kept(unit)));
        }
    }

    pub fn halvings(&self) -> u32 {
        self.halvings
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u32], Frequency)> {
        self.shards.iter().flatten().map(|(unit, &frequency)| (&**unit, frequency))
    }
}

fn hash(seed: u64, unit: &[u32]) -> u64 {
    random::hash(seed, unit.iter().map(|&id| id.into()))
}

/// Pieces are never sampled, as the vocabulary bounds them.
pub fn counter_for(kind: Kind, max_types: usize, seed: u64) -> Counter {
    Counter::new(if kind == Kind::Piece { usize::MAX } else { max_types }, seed)
}

/// Counts pieces, words, or with `Kind::Bigram` pairs of words with nothing between them.
pub fn scan(counter: &mut Counter, corpus: &Corpus, tokenizer: &Tokenizer, kind: Kind) -> Result<()> {
    corpus.scan("counting", |_, articles| {
        if kind == Kind::Piece {
            counter.add(articles, |ids| ids.chunks(1).filter(|piece| tokenizer.is_alphabetic(piece)));
            return Ok(());
        }
        counter.add(&tokenizer.with_even_words(articles)?, |ids| {
            let mut previous_start = None;
            tokenizer.words(ids).filter_map(move |word| {
                let start = tokenizer.is_alphabetic(&ids[word.clone()]).then_some(word.start);
                let before = std::mem::replace(&mut previous_start, start);
                let start = if kind == Kind::Bigram { start.and(before) } else { start };
                Some(&ids[start?..word.end])
            })
        });
        Ok(())
    })
}

#[cfg(test)]
mod tests;
