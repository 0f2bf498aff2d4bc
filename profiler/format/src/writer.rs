//! Writing frames.

use std::io::{self, Write};

use crate::frame::{Envelope, MAGIC};
use crate::{Frame, MAX_FRAME, Names, VERSION};

/// How many entries of a table go in one frame.
const NAMES_PER_FRAME: usize = 4096;

/// Appends frames to a file or a pipe. Each goes out whole, in one call, and is not buffered.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    body: Vec<u8>,
    stored: Vec<u8>,
    /// How many texts, scopes and sites the file has.
    named: [usize; 3],
}

impl<W: Write> Writer<W> {
    /// Writes the signature. The first frame must be a [`Frame::Start`].
    ///
    /// # Errors
    /// If `out` fails, here and in every method.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, body: Vec::new(), stored: Vec::new(), named: [1; 3] })
    }

    /// Writes one frame.
    ///
    /// # Errors
    /// If its body is longer than [`MAX_FRAME`].
    pub fn write(&mut self, frame: &Frame) -> io::Result<()> {
        let Self { out, body, stored, named } = self;
        body.clear();
        let kind = frame.encode(body);
        if body.len() > MAX_FRAME {
            return Err(io::Error::other("a frame is longer than 16 MiB"));
        }
        stored.resize(Envelope::SIZE + lz4_flex::block::get_maximum_output_size(body.len()), 0);
        let (head, rest) = stored.split_at_mut(Envelope::SIZE);
        let len = match lz4_flex::block::compress_into(body, rest) {
            Ok(len) if len < body.len() => len,
            _ => {
                rest[..body.len()].copy_from_slice(body);
                body.len()
            }
        };
        let mut envelope =
            Envelope { kind, stored: len as u32, body: body.len() as u32, checksum: 0 };
        envelope.checksum = envelope.checksum_of(&rest[..len]);
        head.copy_from_slice(envelope.to_bytes().as_flattened());
        out.write_all(&stored[..Envelope::SIZE + len])?;
        if let Frame::Names(Names { texts, scopes, sites }) = frame {
            *named = [named[0] + texts.len(), named[1] + scopes.len(), named[2] + sites.len()];
        }
        out.flush()
    }

    /// The next frame that the file needs in order to have all of `tables`, if it needs one.
    #[doc(hidden)]
    pub fn missing(&self, tables: &Names) -> Option<Frame> {
        fn part<T: Clone>(table: &[T], from: usize, room: &mut usize) -> Vec<T> {
            let part: Vec<_> = table.iter().skip(from).take(*room).cloned().collect();
            *room -= part.len();
            part
        }
        // In this order, because scopes refer to texts and sites to both.
        let room = &mut { NAMES_PER_FRAME };
        let names = Names {
            texts: part(&tables.texts, self.named[0], room),
            scopes: part(&tables.scopes, self.named[1], room),
            sites: part(&tables.sites, self.named[2], room),
        };
        (*room < NAMES_PER_FRAME).then_some(Frame::Names(names))
    }

    /// Writes all that is [`missing`](Self::missing).
    ///
    /// # Errors
    /// If the output fails.
    pub fn write_names(&mut self, tables: &Names) -> io::Result<()> {
        while let Some(frame) = self.missing(tables) {
            self.write(&frame)?;
        }
        Ok(())
    }

    /// The output.
    pub fn into_inner(self) -> W {
        self.out
    }
}
