//! The objects of a dump that bear on scaling.
//!
//! ```text
//! files ─> split ─> the text of one object ─> parsed, on every core ─> Dump
//! ```

mod error;
mod files;
mod records;
mod split;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
    io::{BufReader, Read},
    path::PathBuf,
    sync::{Arc, mpsc},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::Mutex;
use serde_json::Value;

use self::split::{Piece, SplitError, Syntax};
pub use self::{
    error::{DumpError, Origin},
    records::{Controller, NodeRecord, Owner, PodRecord, Template},
};
use crate::{
    k8s::{kinds::GroupKind, object::Key},
    sys::process,
};

/// The most text that one object may have. An API server stores none above 3 MiB.
const LARGEST_OBJECT: usize = 16 << 20;
/// How many objects a thread takes at once, and how many such batches may wait.
const BATCH: usize = 32;

/// The kinds that are read beside nodes, pods and their controllers, each with its API group.
const OTHER_KINDS: [(&str, &str); 19] = [
    ("", "ConfigMap"),
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("autoscaling.openshift.io", "ClusterAutoscaler"),
    ("autoscaling.openshift.io", "MachineAutoscaler"),
    ("autoscaling.x-k8s.io", "CapacityQuota"),
    ("cluster.x-k8s.io", "Machine"),
    ("cluster.x-k8s.io", "MachineDeployment"),
    ("cluster.x-k8s.io", "MachinePool"),
    ("cluster.x-k8s.io", "MachineSet"),
    ("config.openshift.io", "Infrastructure"),
    ("karpenter.sh", "NodePool"),
    ("machine.openshift.io", "Machine"),
    ("machine.openshift.io", "MachineSet"),
    ("policy", "PodDisruptionBudget"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("storage.k8s.io", "StorageClass"),
];
const CSI_NODE: &str = "CSINode";
/// The beginning of the names of the ConfigMaps that are read.
const AUTOSCALERS_MAPS: &str = "cluster-autoscaler-";

#[derive(Default)]
pub struct Dump {
    pub nodes: BTreeMap<String, NodeRecord>,
    pub pods: BTreeMap<Key, PodRecord>,
    /// The objects that make pods, keyed by their kind and their own key.
    pub controllers: BTreeMap<(String, Key), Controller>,
    others: BTreeMap<GroupKind, BTreeMap<Key, Value>>,
    /// The kinds that were seen and not read.
    pub unread_kinds: BTreeSet<String>,
    /// Where each object was found, and its resource version. The newest copy counts.
    copies: BTreeMap<(GroupKind, Key), (u64, Origin)>,
}

/// Puts an object that has been digested into the dump, under its key.
type Store = Box<dyn FnOnce(&mut Dump, Key)>;

/// The text of an object, on its way to be parsed.
struct Parcel {
    piece: Piece,
    syntax: Syntax,
    file: Arc<str>,
    /// Whether it is an error if this is no valid text, though it names no kind that is read.
    is_strict: bool,
}

impl Dump {
    pub fn read(paths: &[PathBuf]) -> Result<Self, DumpError> {
        let dump = Mutex::new(Self::default());
        for path in paths {
            if read_path(&dump, |visit| files::walk(path, visit))? == 0 {
                return Err(DumpError::NoDump(path.display().to_string()));
            }
        }
        Ok(dump.into_inner())
    }

    /// The objects of a kind, each with its key.
    pub fn all(&self, group: &str, kind: &str) -> impl Iterator<Item = (&Key, &Value)> + use<'_> {
        self.others.get(&GroupKind::new(group, kind)).into_iter().flatten()
    }

    pub fn get(&self, group: &str, kind: &str, key: &Key) -> Option<&Value> {
        self.others.get(&GroupKind::new(group, kind))?.get(key)
    }

    /// The error for a field of one of the objects that [`Self::all`] gives.
    pub fn bad_field(&self, group: &str, kind: &str, key: &Key, what: &'static str) -> DumpError {
        let (_, origin) = &self.copies[&(GroupKind::new(group, kind), key.clone())];
        DumpError::BadField(origin.clone(), kind.to_owned(), what)
    }

    /// Adds an object, unless it has a newer copy.
    fn add(
        dump: &Mutex<Self>,
        kind: GroupKind,
        mut object: Value,
        origin: &Origin,
    ) -> Result<(), DumpError> {
        let bad = |what| DumpError::BadField(origin.clone(), kind.kind.clone(), what);
        let key = records::key_of(&object).map_err(bad)?;
        let version = object["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok());
        let copy = (version.unwrap_or_default(), origin.clone());
        let store: Store = match (&*kind.group, &*kind.kind) {
            ("", "Node") => {
                let node = NodeRecord::of(&object).map_err(bad)?;
                Box::new(move |dump, key| _ = dump.nodes.insert(key.name, node))
            }
            ("", "Pod") => {
                let pod = PodRecord::of(&object, origin).map_err(bad)?;
                Box::new(move |dump, key| _ = dump.pods.insert(key, pod))
            }
            (_, name) if Controller::is_kind(&kind) => {
                let (name, controller) =
                    (name.to_owned(), Controller::of(&object, origin).map_err(bad)?);
                Box::new(move |dump, key| _ = dump.controllers.insert((name, key), controller))
            }
            _ => {
                object["kind"] = kind.kind.clone().into();
                let kind = kind.clone();
                Box::new(move |dump, key| {
                    _ = dump.others.entry(kind).or_default().insert(key, object)
                })
            }
        };
        let (mut dump, place) = (dump.lock(), (kind, key.clone()));
        if dump.copies.get(&place).is_none_or(|known| *known < copy) {
            dump.copies.insert(place, copy);
            store(&mut dump, key);
        }
        Ok(())
    }
}

/// Whether a kind of this name is read, in the given API group or in any.
fn is_read(kind: &str, group: Option<&str>) -> bool {
    let is_in = |own: &str| group.is_none_or(|group| group == own);
    let is_template = kind.ends_with("MachineTemplate") || kind == "KubeadmConfigTemplate";
    (["Node", "Pod"].contains(&kind) && is_in(""))
        || (kind == CSI_NODE && is_in("storage.k8s.io"))
        || (is_template && group.is_none_or(|it| it.ends_with(".cluster.x-k8s.io")))
        || OTHER_KINDS
            .iter()
            .chain(&Controller::KINDS)
            .any(|(own, name)| *name == kind && is_in(own))
}

/// Reads the files that `walk` visits into the dump. Returns how many objects were read.
fn read_path(
    dump: &Mutex<Dump>,
    walk: impl FnOnce(&mut files::Visit<'_>) -> Result<(), DumpError>,
) -> Result<usize, DumpError> {
    let (sender, receiver) = mpsc::sync_channel::<Vec<Parcel>>(BATCH);
    let (receiver, tally) = (Mutex::new(receiver), Mutex::new((0, BTreeMap::new())));
    let next = || receiver.lock().recv().ok();
    let work = || {
        for parcel in std::iter::from_fn(next).flatten() {
            let origin = Origin { file: parcel.file.clone(), line: parcel.piece.line };
            match parcel.open(dump, &origin) {
                Ok(count) => tally.lock().0 += count,
                Err(error) => _ = tally.lock().1.insert(origin, error),
            }
        }
    };
    let walked = std::thread::scope(|scope| {
        (0..process::cores()).for_each(|_| _ = scope.spawn(work));
        let mut sorter = Sorter {
            dump,
            sender,
            batch: Vec::new(),
            seen: HashSet::new(),
            hasher: RandomState::new(),
        };
        let walked = walk(&mut |file, content, is_named| sorter.read(file, content, is_named));
        _ = sorter.sender.send(sorter.batch);
        walked
    });
    let (count, mut errors) = tally.into_inner();
    walked?;
    errors.pop_first().map_or(Ok(count), |(_, error)| Err(error))
}

/// Sends the objects that are worth parsing to the threads.
struct Sorter<'a> {
    dump: &'a Mutex<Dump>,
    sender: mpsc::SyncSender<Vec<Parcel>>,
    batch: Vec<Parcel>,
    /// The hashes of the texts so far, since a must-gather has each pod twice.
    seen: HashSet<u64>,
    hasher: RandomState,
}

impl Sorter<'_> {
    fn read(
        &mut self,
        file: &str,
        content: &mut dyn Read,
        is_named: bool,
    ) -> Result<(), DumpError> {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
        let (file, mut has_objects) = (Arc::<str>::from(file), false);
        let result =
            split::split(&mut BufReader::with_capacity(1 << 16, text), &mut |piece, syntax| {
                let is_strict = is_named && piece.api_version.is_some();
                has_objects |= self.offer(Parcel { piece, syntax, file: file.clone(), is_strict });
            });
        let at = |line| Origin { file: file.clone(), line };
        // A must-gather also holds files that are no objects, and some of those are malformed.
        let is_list = ["nodes.", "pods."]
            .iter()
            .any(|it| file.rsplit('/').next().is_some_and(|own| own.starts_with(it)));
        match result {
            Err(SplitError::Io(source)) => {
                Err(DumpError::Damaged { file: file.to_string(), source })
            }
            Err(_) if !is_named && !has_objects && !is_list => Ok(()),
            Err(SplitError::CutShort(line)) => Err(DumpError::CutShort(at(line))),
            Err(SplitError::NotJson(line)) => Err(DumpError::Malformed(at(line), "JSON")),
            Ok(()) => Ok(()),
        }
    }

    /// Returns whether the parcel is known to hold an object of a kind that is read.
    fn offer(&mut self, parcel: Parcel) -> bool {
        let Piece { text, kind, .. } = &parcel.piece;
        let has = |part: &str| memchr::memmem::find(text, part.as_bytes()).is_some();
        let kind = kind
            .as_deref()
            .map(|it| it.strip_suffix("List").unwrap_or(it))
            .filter(|it| !it.is_empty());
        match kind {
            Some("ConfigMap") if !has(AUTOSCALERS_MAPS) => return false,
            Some(kind) if !is_read(kind, None) => {
                let is_object = parcel.piece.kind.as_deref() == Some(kind);
                self.dump.lock().unread_kinds.extend(is_object.then(|| kind.to_owned()));
                return false;
            }
            None if !has("kind") => return false,
            _ => {}
        }
        let is_known = kind.is_some();
        if self.seen.insert(self.hasher.hash_one((kind, text))) {
            self.batch.push(parcel);
        }
        if self.batch.len() == BATCH {
            _ = self.sender.send(std::mem::take(&mut self.batch));
        }
        is_known
    }
}

impl Parcel {
    /// Parses the text, and returns how many objects of it have gone into the dump.
    fn open(self, dump: &Mutex<Dump>, origin: &Origin) -> Result<usize, DumpError> {
        let Piece { text, kind, api_version, .. } = self.piece;
        let is_strict = self.is_strict || kind.is_some();
        let parsed: Option<Value> = match self.syntax {
            _ if text.len() > LARGEST_OBJECT && is_strict => {
                return Err(DumpError::HugeObject(origin.clone()));
            }
            Syntax::Json => serde_json::from_slice(&text).ok(),
            Syntax::Yaml => serde_saphyr::from_str(&String::from_utf8_lossy(&text)).ok(),
        };
        let Some(mut value) = parsed.filter(Value::is_object) else {
            let syntax = if self.syntax == Syntax::Json { "JSON" } else { "YAML" };
            return if is_strict {
                Err(DumpError::Malformed(origin.clone(), syntax))
            } else {
                Ok(0)
            };
        };
        let stated = |object: &Value, field: &str| object[field].as_str().map(str::to_owned);
        let (kind, version) =
            (stated(&value, "kind").or(kind), stated(&value, "apiVersion").or(api_version));
        let (objects, kind) =
            match (kind.as_deref().and_then(|it| it.strip_suffix("List")), value["items"].take()) {
                (Some(kind), Value::Array(items)) => (items, Some(kind)),
                (Some(_), _) => (Vec::new(), None),
                (None, _) => (vec![value], kind.as_deref()),
            };
        let mut count = 0;
        for object in objects.into_iter().filter(Value::is_object) {
            let version = object["apiVersion"].as_str().or(version.as_deref());
            let Some((version, kind)) = version.zip(object["kind"].as_str().or(kind)) else {
                continue;
            };
            let kind = GroupKind::from_api_version(version, kind);
            if is_read(&kind.kind, Some(&kind.group)) {
                count += 1;
                Dump::add(dump, kind, object, origin)?;
            }
        }
        Ok(count)
    }
}
