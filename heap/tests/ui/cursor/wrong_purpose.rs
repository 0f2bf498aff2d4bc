use tallyheap_accounting::Writer;
use tallyheap_accounting::purpose::Program;
use tallyheap_chunks::FrontierCursor;

fn allocate(_: &FrontierCursor<Program>) {}

fn count_copies_as_allocation(writer: Writer) {
    let copies = FrontierCursor::new(writer.copies);
    allocate(&copies);
}

fn main() {}
