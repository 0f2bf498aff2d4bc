//! Memory for a bump allocator, and the cursor that counts what is taken from it.
//!
//! A [`Store`] maps memory from the operating system and cuts it into [`Chunk`]s. Each processor
//! keeps a [`Pool`] of free chunks in front of it. A [`FrontierCursor`] hands out the bytes of a
//! chunk, and cannot do so without counting them. It works as well over memory that the caller owns.

mod bitmap;
mod cursor;
mod os;
mod pool;
mod region;
mod segment;
mod store;

#[doc(hidden)]
pub use cursor::Bump;
pub use cursor::FrontierCursor;
#[doc(hidden)]
pub use os::{at_exit, block_write_signals, open_pipe, user_id};
pub use pool::Pool;
pub use region::{FrontierError, Move, Region};
#[doc(hidden)]
pub use segment::unit_of;
pub use segment::{Chunk, MAX_ALIGN, tag_of};
pub use store::{CHUNK_SIZES, Exhausted, Store};
