//! A study's output folder, with its cache of finished work.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Marks a folder as a study's, and lists the files that the study wrote there.
const MANIFEST: &str = ".passlab-study";
const CACHE: &str = "cache";

pub(super) struct Folder {
    path: PathBuf,
    manifest: File,
    reused: AtomicUsize,
    stored: AtomicUsize,
}

/// What a result depends on, as one name.
pub(super) fn key(parts: impl Serialize) -> String {
    blake3::hash(&postcard::to_stdvec(&parts).expect("a key is plain data")).to_hex()[..32].to_owned()
}

impl Folder {
    pub fn open(path: &Path, is_fresh: bool) -> Result<Self> {
        let failure = |error| Error::io("write to", path, error);
        std::fs::create_dir_all(path).map_err(failure)?;
        if !path.join(MANIFEST).exists() && path.read_dir().map_err(failure)?.next().is_some() {
            return Err(Error::new(format!("{} is not empty, and is not a study's folder", path.display())));
        }
        let manifest =
            File::options().create(true).append(true).open(path.join(MANIFEST)).map_err(failure)?;
        manifest
            .try_lock()
            .map_err(|_| Error::new(format!("another study is writing to {}", path.display())))?;
        if is_fresh && path.join(CACHE).exists() {
            std::fs::remove_dir_all(path.join(CACHE)).map_err(failure)?;
        }
        Ok(Self { path: path.to_owned(), manifest, reused: 0.into(), stored: 0.into() })
    }

    pub fn holds(&self, file: &Path) -> bool {
        file.canonicalize()
            .is_ok_and(|file| self.path.canonicalize().is_ok_and(|folder| file.starts_with(folder)))
    }

    /// Removes what earlier studies wrote, other than the cache. Any other file stays.
    pub fn clear(&self) -> Result<()> {
        let is_inside = |name: &&str| {
            Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)))
        };
        std::fs::read_to_string(self.path.join(MANIFEST))?
            .lines()
            .filter(is_inside)
            .for_each(|name| _ = std::fs::remove_file(self.path.join(name)));
        Ok(self.manifest.set_len(0)?)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        writeln!(&self.manifest, "{name}")?;
        self.replace(name, content.as_ref())
    }

    /// A study that is killed leaves the whole file or none.
    fn replace(&self, name: &str, content: &[u8]) -> Result<()> {
        let (path, partial) = (
            self.path.join(name),
            self.path.join(format!("{name}.{:?}.partial", rayon::current_thread_index().unwrap_or(0))),
        );
        std::fs::create_dir_all(path.parent().unwrap_or(&self.path))
            .and_then(|()| std::fs::write(&partial, content))
            .and_then(|()| std::fs::rename(&partial, &path))
            .map_err(|error| Error::io("write", &path, error))
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let found = postcard::from_bytes(&std::fs::read(self.path.join(CACHE).join(key)).ok()?).ok()?;
        self.reused.fetch_add(1, Ordering::Relaxed);
        Some(found)
    }

    pub fn remember<T: Serialize>(&self, key: &str, value: T) -> Result<T> {
        self.stored.fetch_add(1, Ordering::Relaxed);
        self.replace(&format!("{CACHE}/{key}"), &postcard::to_stdvec(&value).expect("results are plain data"))
            .map(|()| value)
    }

    pub fn cached<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.recall(key).map_or_else(|| self.remember(key, compute()?), Ok)
    }

    pub fn cache_report(&self) -> String {
        format!("{:?} result(s) measured, {:?} taken from the cache", self.stored, self.reused)
    }
}
