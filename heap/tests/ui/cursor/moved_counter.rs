use tallyheap_accounting::{Bytes, Writer};
use tallyheap_chunks::FrontierCursor;

fn count_behind_the_cursor(writer: Writer) {
    let _cursor = FrontierCursor::new(writer.program);
    writer.program.advance(Bytes::new(8));
}

fn main() {}
