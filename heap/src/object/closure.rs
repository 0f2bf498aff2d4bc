//! Walking all that an object reaches without passing a slot.

use super::{Locks, Object};

/// Visits `root` and what it reaches, children first, and with no recursion.
///
/// `descend` gets each pointer, with the object that has it, and says whether to go on to its target.
/// `finish` gets an object once all that it reaches is done. After that, `is_finished` must say so,
/// or an object that is reached twice is walked twice. Objects cannot form a cycle without a slot.
///
/// # Errors
/// The first error of `descend`.
///
/// # Safety
/// `root` must be valid, and stay put with all that it reaches.
pub(crate) unsafe fn walk_closure<E>(
    root: Object,
    locks: &Locks,
    is_finished: impl Fn(Object) -> bool,
    mut descend: impl FnMut(Object, Object) -> Result<bool, E>,
    mut finish: impl FnMut(Object),
) -> Result<(), E> {
    // The low bit marks an object whose children are above it. A long list needs an entry for each
    // node, so they are kept to one word.
    let (mut stack, mut children) = (vec![root.start().as_ptr()], Vec::new());
    while let Some(entry) = stack.pop() {
        // SAFETY: each entry is the address of an object that `root` reaches.
        let object = unsafe { Object::at(entry.map_addr(|address| address & !1)) };
        if entry.addr() & 1 != 0 {
            finish(object);
        } else if !is_finished(object) {
            stack.push(entry.wrapping_add(1));
            // SAFETY: as above, so it is valid.
            unsafe { object.immutable_pointers(locks, &mut children) };
            for child in children.drain(..) {
                if descend(object, child)? {
                    stack.push(child.start().as_ptr());
                }
            }
        }
    }
    Ok(())
}
