//! Makes up recordings.

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tallyheap_analysis::{Recording, Report};
use tallyheap_format::{
    Frame, Names, Place, Profile, Retainer, Scope, ScopeId, Site, SiteId, SiteShare, SiteTotal,
    Start, TextId, Totals, TypeShare, Writer,
};

/// The size of every object.
pub const OBJECT: u64 = 8;

/// A recording that is being put together.
pub struct Draft {
    pub start: Start,
    pub names: Names,
    pub totals: Totals,
    pub profile: Profile,
}

fn intern<T: PartialEq>(table: &mut Vec<T>, entry: T) -> u32 {
    let position = table.iter().position(|other| *other == entry).unwrap_or(table.len());
    if position == table.len() {
        table.push(entry);
    }
    position as u32
}

impl Draft {
    pub fn new(sample_interval: u64) -> Self {
        let start = Start { program: "app".into(), sample_interval, ..Start::default() };
        Self { start, names: Names::new(), totals: Totals::default(), profile: Profile::default() }
    }

    pub fn text(&mut self, text: &str) -> TextId {
        intern(&mut self.names.texts, text.into())
    }

    fn place(&mut self, line: u32) -> Place {
        Place { file: self.text("src/app.rs"), line, column: 5 }
    }

    pub fn scope(&mut self, parent: ScopeId, line: u32, label: &str) -> ScopeId {
        let scope = Scope { parent, place: self.place(line), label: self.text(label) };
        intern(&mut self.names.scopes, scope)
    }

    pub fn site(&mut self, scope: ScopeId, line: u32, type_name: &str) -> SiteId {
        let site =
            Site { scope, place: self.place(line), type_name: self.text(type_name), label: 0 };
        intern(&mut self.names.sites, site)
    }

    /// The site with no place for the type and label of `site`.
    pub fn bare(&mut self, site: SiteId) -> SiteId {
        let site = Site { scope: 0, place: Place::default(), ..*self.names.site(site) };
        intern(&mut self.names.sites, site)
    }

    /// Objects that are held at the peak, of which the samples make `estimate` bytes.
    pub fn hold(&mut self, holder: ScopeId, site: SiteId, bytes: u64, estimate: u64) {
        let bare = self.bare(site);
        self.profile.types.push(TypeShare { holder, site: bare, objects: bytes / OBJECT, bytes });
        self.profile.held += bytes;
        self.profile.mapped += bytes;
        self.totals.total.peak_held += bytes;
        let samples = self.allocate(site, bytes, estimate);
        if estimate > 0 {
            let (objects, bytes) = (estimate / OBJECT, estimate);
            let share = SiteShare { holder, site, samples, objects, bytes, ..SiteShare::default() };
            self.profile.sites.push(share);
        }
    }

    /// Objects that are allocated at some time. Returns the number of samples.
    pub fn allocate(&mut self, site: SiteId, bytes: u64, estimate: u64) -> u64 {
        self.totals.total.allocated += bytes;
        let samples = estimate.div_ceil(self.start.sample_interval.max(OBJECT));
        if estimate > 0 {
            let mut total = SiteTotal { site, ..SiteTotal::default() };
            if let Some(i) = self.totals.sites.iter().position(|total| total.site == site) {
                total = self.totals.sites.remove(i);
            }
            total.samples += samples;
            total.objects += estimate / OBJECT;
            total.bytes += estimate;
            self.totals.sites.push(total);
        }
        samples
    }

    /// Adds a node to the forest, and returns its position.
    pub fn retain(&mut self, parent: u32, site: SiteId, bytes: u64) -> u32 {
        let forest = &mut self.profile.retainers;
        forest.held += bytes;
        forest.nodes.push(Retainer {
            parent,
            site,
            objects: bytes / OBJECT,
            bytes,
            ..Retainer::default()
        });
        forest.nodes.len() as u32
    }

    /// The file with `frames` after the names.
    pub fn file_with(&self, frames: &[Frame]) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new()).unwrap();
        writer.write(&Frame::Start(self.start.clone())).unwrap();
        writer.write_names(&self.names).unwrap();
        frames.iter().for_each(|frame| writer.write(frame).unwrap());
        writer.into_inner()
    }

    pub fn file(&self) -> Vec<u8> {
        let (profile, totals) = (self.profile.clone(), self.totals.clone());
        self.file_with(&[Frame::Profile(profile), Frame::Totals(totals), Frame::End])
    }

    pub fn report(&self) -> Report {
        report_of(&self.file())
    }

    pub fn json(&self) -> Value {
        parse(&self.report().to_json())
    }
}

pub fn report_of(file: &[u8]) -> Report {
    Report::new(&Recording::read(file).unwrap())
}

pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

/// The numbers at some paths in each item of a list.
pub fn columns<const N: usize>(list: &Value, paths: [&str; N]) -> Vec<[u64; N]> {
    let number = |item: &Value, path| item.pointer(&format!("/{path}")).unwrap().as_u64().unwrap();
    list.as_array().unwrap().iter().map(|item| paths.map(|path| number(item, path))).collect()
}

/// The text on one line, with single spaces.
pub fn flowing(text: &impl ToString) -> String {
    text.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
