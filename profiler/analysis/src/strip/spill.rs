//! A list of any length that spills to a temporary file, and so takes little memory.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use tallyheap_format::{put_delta, take_delta};

/// The rows that go to the file at once.
const BLOCK: usize = 1 << 13;

/// Rows of numbers. All but the latest are in a temporary file, which is made when it is needed.
#[derive(Debug, Default)]
pub(super) struct SpillFile<const N: usize> {
    file: Option<File>,
    /// The number of blocks in the file. A block is its length in bytes, and then each number's
    /// difference from the one in the row before.
    blocks: u64,
    latest: Vec<[u64; N]>,
}

impl<const N: usize> SpillFile<N> {
    #[inline]
    pub fn push(&mut self, row: [u64; N]) -> io::Result<()> {
        self.latest.push(row);
        if self.latest.len() == BLOCK { self.spill() } else { Ok(()) }
    }

    /// Hands over the rows, and forgets them.
    #[inline]
    pub fn drain(&mut self, mut each: impl FnMut([u64; N]) -> io::Result<()>) -> io::Result<()> {
        if let Some(file) = self.file.as_mut().filter(|_| self.blocks > 0) {
            file.rewind()?;
            let mut rows = Vec::new();
            for _ in 0..std::mem::take(&mut self.blocks) {
                load(file, &mut rows)?;
                rows.drain(..).try_for_each(&mut each)?;
            }
            file.rewind()?;
        }
        self.latest.drain(..).try_for_each(each)
    }

    /// The rows from the first. None may be pushed afterwards.
    pub fn rows(&mut self) -> io::Result<Rows<'_, N>> {
        self.file.as_mut().map_or(Ok(()), File::rewind)?;
        let (file, latest) = (self.file.as_mut(), &self.latest[..]);
        let mut rows = Rows { file, blocks: self.blocks, latest, loaded: Vec::new(), at: 0 };
        rows.refill()?;
        Ok(rows)
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(2 * N * BLOCK);
        let mut above = [0; N];
        for row in self.latest.drain(..) {
            for (number, above) in row.into_iter().zip(&mut above) {
                put_delta(above, number, &mut bytes);
            }
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.blocks += 1;
        file.write_all(&bytes.len().to_ne_bytes())?;
        file.write_all(&bytes)
    }
}

/// Appends the rows of the next block.
fn load<const N: usize>(file: &mut File, rows: &mut Vec<[u64; N]>) -> io::Result<()> {
    let mut len = [0; size_of::<usize>()];
    file.read_exact(&mut len)?;
    let mut bytes = vec![0; usize::from_ne_bytes(len)];
    file.read_exact(&mut bytes)?;
    let (mut bytes, mut row) = (&bytes[..], [0; N]);
    rows.reserve(BLOCK);
    for _ in 0..BLOCK {
        for number in &mut row {
            take_delta(number, &mut bytes).map_err(io::Error::other)?;
        }
        rows.push(row);
    }
    Ok(())
}

/// A position in a [`SpillFile`].
pub(super) struct Rows<'a, const N: usize> {
    file: Option<&'a mut File>,
    /// The blocks in the file that are not loaded yet. The `latest` rows come after them.
    blocks: u64,
    latest: &'a [[u64; N]],
    loaded: Vec<[u64; N]>,
    at: usize,
}

impl<const N: usize> Rows<'_, N> {
    /// The row here, or `None` at the end.
    #[inline]
    pub fn peek(&self) -> Option<&[u64; N]> {
        self.loaded.get(self.at)
    }

    /// Goes to the next row.
    #[inline]
    pub fn advance(&mut self) -> io::Result<()> {
        self.at += 1;
        if self.at < self.loaded.len() { Ok(()) } else { self.refill() }
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        self.at = 0;
        self.loaded.clear();
        if let Some(file) = self.file.as_mut().filter(|_| self.blocks > 0) {
            self.blocks -= 1;
            return load(file, &mut self.loaded);
        }
        self.loaded.extend_from_slice(std::mem::take(&mut self.latest));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, SpillFile};

    fn rows(count: usize) -> Vec<[u64; 2]> {
        Vec::from_iter((0..count as u64).map(|n| [n, u64::MAX.wrapping_mul(n * n) >> (n % 64)]))
    }

    #[test]
    fn a_drained_spill_file_can_be_used_again_and_then_read_twice() {
        let mut spill = SpillFile::default();
        for count in [3 * BLOCK + 1, 0, 5, BLOCK] {
            rows(count).into_iter().for_each(|row| spill.push(row).unwrap());
            let mut found = Vec::new();
            let collect = |row| {
                found.push(row);
                Ok(())
            };
            spill.drain(collect).unwrap();
            assert_eq!(found, rows(count));
        }
        rows(2 * BLOCK + 7).into_iter().for_each(|row| spill.push(row).unwrap());
        for _ in 0..2 {
            let mut found = spill.rows().unwrap();
            for row in rows(2 * BLOCK + 7) {
                assert_eq!(found.peek(), Some(&row));
                found.advance().unwrap();
            }
            assert_eq!(found.peek(), None);
        }
    }
}
