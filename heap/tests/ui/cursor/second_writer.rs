use tallyheap_accounting::Counter;
use tallyheap_accounting::purpose::Program;
use tallyheap_chunks::FrontierCursor;

fn duplicate<T: Clone>() {}
fn share<T: Sync>() {}

fn second_writers() {
    duplicate::<Counter<Program>>();
    duplicate::<FrontierCursor<Program>>();
    share::<Counter<Program>>();
    share::<FrontierCursor<Program>>();
}

fn main() {}
