//! A summary of the whole heap at one moment.

use crate::wire::Malformed;
use crate::{Names, ScopeId, SiteId, SizeClass};

choice! {
    /// Why a profile was taken.
    pub enum Cause {
        /// The heap had passed the last one by the set factor.
        Growth = 0,
        /// A large part of the heap was about to be freed or collected.
        Reclaim = 1,
        /// An allocation was refused for lack of memory.
        Refusal = 2,
        /// The recording ended.
        End = 3,
    }
}

records! {
    /// The exact amount of one type and label in one holder.
    #[derive(Copy)]
    pub struct TypeShare {
        /// The open scope whose range has the objects.
        pub holder: ScopeId,
        /// A site with no place.
        pub site: SiteId,
        /// Their number.
        pub objects: u64,
        /// Their bytes.
        pub bytes: u64,
    }

    /// The amount of one site in one holder, estimated from its samples.
    #[derive(Copy)]
    pub struct SiteShare {
        /// The open scope whose range has the objects.
        pub holder: ScopeId,
        /// The site.
        pub site: SiteId,
        /// How many of the objects are samples.
        pub samples: u64,
        /// Their number.
        pub objects: u64,
        /// Their bytes.
        pub bytes: u64,
        /// The part of `bytes` that was reachable from a result when it was last examined.
        pub kept: u64,
        /// The part that is known to be unreachable, and waits for a collection.
        pub garbage: u64,
        /// The part whose scope has ended unexamined. The scope of all the rest is still open.
        pub unexamined: u64,
    }

    /// Memory that is mapped and holds no object.
    pub struct Overhead {
        /// What it is for.
        pub name: String,
        /// Its size.
        pub bytes: u64,
    }

    /// A processor that did not stop in time. Its objects are left out.
    #[derive(Copy)]
    pub struct Absent {
        /// Its number.
        pub proc: u32,
        /// The bytes that it held.
        pub bytes: u64,
    }

    /// How many of a retainer's objects are samples of one site.
    #[derive(Copy)]
    pub struct SampledAt {
        /// The site.
        pub site: SiteId,
        /// The number of samples.
        pub samples: u64,
    }

    /// The objects of one site that are reached through the same sequence of sites.
    pub struct Retainer {
        /// The position of the retainer that reaches them, from 1, which is before this one. It is
        /// 0 if no object does, and only their scope holds them.
        pub parent: u32,
        /// The open scope that holds the first object of the sequence.
        pub holder: ScopeId,
        /// Their site. It has no place, unless every object is sampled.
        pub site: SiteId,
        /// Their exact number.
        pub objects: u64,
        /// Their exact bytes, without what they reach.
        pub bytes: u64,
        /// If `site` has no place, the commonest sites of the samples among them.
        pub sampled: Vec<SampledAt>,
    }

    /// A forest in which every object counts once, under the first retainer that reached it.
    pub struct Retainers {
        /// The sum of the nodes' bytes. If it is not the profile's `held`, the forest comes from
        /// an earlier and smaller heap.
        pub held: u64,
        /// The nodes, each at most 64 deep.
        pub nodes: Vec<Retainer>,
    }

    /// The heap at one moment. `mapped` is the sum of `held`, `absent` and `overheads`.
    pub struct Profile {
        /// The moment, in microseconds.
        pub micros: u64,
        /// Why it was taken.
        pub cause: Cause,
        /// The bytes of the objects that it covers: the sum of `types`.
        pub held: u64,
        /// The memory taken from the system.
        pub mapped: u64,
        /// The runtime's own memory.
        pub overheads: Vec<Overhead>,
        /// What is left out.
        pub absent: Vec<Absent>,
        /// Memory that objects with destructors have declared. It is no part of `mapped`.
        pub outside: u64,
        /// The bytes that each processor held. The rest belonged to none.
        pub procs: Vec<u64>,
        /// Every object, by type.
        pub types: Vec<TypeShare>,
        /// The sampled objects, by site.
        pub sites: Vec<SiteShare>,
        /// Every object, by size.
        pub sizes: Vec<SizeClass>,
        /// Which sites retain which.
        pub retainers: Retainers,
    }
}

impl Retainers {
    /// The most nodes from a root to a leaf.
    pub const MAX_DEPTH: usize = 64;
}

impl Profile {
    pub(crate) fn check(&self, names: &Names) -> Result<(), Malformed> {
        let check = |holder, site| names.check_scope(holder).and(names.check_site(site));
        self.types.iter().try_for_each(|share| check(share.holder, share.site))?;
        self.sites.iter().try_for_each(|share| check(share.holder, share.site))?;
        let mut depths = vec![0];
        for node in &self.retainers.nodes {
            check(node.holder, node.site)?;
            node.sampled.iter().try_for_each(|sampled| names.check_site(sampled.site))?;
            let above = depths.get(node.parent as usize).filter(|&&d| d < Retainers::MAX_DEPTH);
            depths.push(above.ok_or("the retainers are no forest, or too deep a one")? + 1);
        }
        SizeClass::check(&self.sizes)
    }
}
