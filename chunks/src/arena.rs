//! All segments of a store: where a chunk goes, and which blocks go back to the system.

use std::ops::Range;

use crate::Chunk;
use crate::os::MapError;
use crate::segment::{Paging, Request, Segment};

/// What an arena has, in bytes. The chunks that are out lie in resident blocks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    /// The blocks that have ever become resident, and those of them that have gone back.
    pub added: usize,
    pub removed: usize,
    /// The chunks that are in heaps or pools.
    pub out: usize,
    /// The pages of the tags that have been written.
    pub tables: usize,
}

impl Totals {
    pub fn resident(&self) -> usize {
        self.added - self.removed
    }

    pub fn free(&self) -> usize {
        self.resident() - self.out
    }
}

/// Room for a chunk. It is valid until the arena changes.
pub(crate) struct Place {
    segment: usize,
    offsets: Range<usize>,
    /// The bytes by which taking it makes the resident blocks grow.
    pub shortfall: usize,
}

pub(crate) struct Arena<T> {
    segments: Vec<Segment<T>>,
    totals: Totals,
}

impl<T: Default> Arena<T> {
    /// Finds room for `request` and maps its addresses, or returns `None` if the system refuses.
    pub fn place(&mut self, request: Request, paging: Paging) -> Option<Place> {
        let found = self.place_in_segments(request).or_else(|error| match error {
            MapError::Taken => {
                self.segments.iter_mut().for_each(|segment| segment.blocks.forget_foreign());
                self.place_in_segments(request)
            }
            MapError::Refused => Err(error),
        });
        let place = match found {
            Ok(place) => place,
            Err(MapError::Refused) => return None,
            Err(MapError::Taken) => {
                let segment = self.fresh_segment(request, paging)?;
                self.fit(segment, request).expect("the segment was made for the request")
            }
        };
        if place.shortfall > 0 {
            self.segments[place.segment].blocks.set_huge(paging.is_huge);
        }
        Some(place)
    }

    fn place_in_segments(&mut self, request: Request) -> Result<Place, MapError> {
        loop {
            let place = self.best_fit(request).ok_or(MapError::Taken)?;
            match self.segments[place.segment].blocks.reserve(&place.offsets) {
                Err(MapError::Taken) => {}
                reserved => return reserved.map(|()| place),
            }
        }
    }

    /// The index of an empty segment that fits `request`: a stub if one can, or else a new one.
    fn fresh_segment(&mut self, request: Request, paging: Paging) -> Option<usize> {
        self.segments.iter_mut().position(|segment| segment.revive(request, paging)).or_else(|| {
            self.segments.push(Segment::new(request, paging)?);
            Some(self.segments.len() - 1)
        })
    }

    /// Takes a chunk whose blocks are all resident, if there is one.
    pub fn take_resident(&mut self, request: Request, store: u64) -> Option<Chunk> {
        let place = self.best_fit(request).filter(|place| place.shortfall == 0)?;
        Some(self.take(place, store))
    }

    pub fn take(&mut self, place: Place, store: u64) -> Chunk {
        let segment = &mut self.segments[place.segment];
        self.totals.tables += segment.tag_up_to(place.offsets.start);
        self.totals.added += place.shortfall;
        self.totals.out += place.offsets.len();
        segment.take(place.offsets, store)
    }
}

impl<T> Arena<T> {
    pub fn new() -> Self {
        Self { segments: Vec::new(), totals: Totals::default() }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    fn fit(&self, segment: usize, request: Request) -> Option<Place> {
        let offsets = self.segments[segment].find(request)?;
        let shortfall = self.segments[segment].blocks.shortfall(&offsets);
        Some(Place { segment, offsets, shortfall })
    }

    /// Of each segment's first fit, the first that needs the least new memory.
    fn best_fit(&self, request: Request) -> Option<Place> {
        let mut best = None::<Place>;
        for place in (0..self.segments.len()).filter_map(|segment| self.fit(segment, request)) {
            if place.shortfall == 0 {
                return Some(place);
            } else if best.as_ref().is_none_or(|best| place.cost() < best.cost()) {
                best = Some(place);
            }
        }
        best
    }

    /// Frees a chunk that came from this arena.
    pub fn put(&mut self, chunk: Chunk) {
        self.totals.out -= chunk.size();
        let owner = self.segments.iter_mut().find(|segment| segment.owns(&chunk));
        owner.expect("the pool has checked the store").put(chunk);
    }

    /// Unmaps free blocks, the last first, until `wanted` resident bytes have gone or none is left.
    pub fn give_back(&mut self, wanted: usize) {
        let mut gone = 0;
        for segment in self.segments.iter_mut().rev() {
            gone += segment.give_back(wanted.saturating_sub(gone));
        }
        self.totals.removed += gone;
    }
}

impl Place {
    /// The blocks that it adds. The first of a segment is shorter, but no better a choice for that.
    fn cost(&self) -> usize {
        self.shortfall.div_ceil(crate::blocks::BLOCK)
    }
}
