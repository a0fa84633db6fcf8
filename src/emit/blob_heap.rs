//! Stores each distinct constant or string once.
//!
//! The map's key is a 32-bit hash of the content, and its value the blob with its handle. So a lookup needs only
//! a borrowed slice, and memory is allocated only for a blob that is new. When two blobs have one hash, the
//! key is stepped by a linear congruential generator until it meets the same blob or a free key.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Names a blob. Equal contents have equal handles, which count up from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlobHandle(u32);

/// A blob that is put together from borrowed pieces.
#[derive(Debug, Default)]
pub struct BlobBuilder<'a> {
    segments: smallvec::SmallVec<[&'a [u8]; 4]>,
}

impl<'a> BlobBuilder<'a> {
    /// Appends a piece.
    pub fn with(mut self, segment: &'a [u8]) -> Self {
        self.segments.extend((!segment.is_empty()).then_some(segment));
        self
    }
}

const CHUNK_SIZE: usize = 16 << 10;

/// A range of a chunk. An empty one stands for a whole blob instead.
#[derive(Clone, Copy, Debug)]
struct Blob {
    index: u32,
    start: u16,
    len: u16,
}

/// A set of blobs, hashed by `S`.
#[derive(Debug, Default)]
pub struct BlobHeap<S = FxBuildHasher> {
    blobs: FxHashMap<u32, (Blob, BlobHandle)>,
    /// Copies lie one after another in these, so that most need no allocation of their own.
    chunks: Vec<Vec<u8>>,
    /// The blobs that are shared, or too large for a chunk.
    whole: Vec<Arc<[u8]>>,
    hasher: S,
    /// Where segments are joined.
    joined: Vec<u8>,
}

/// The generator of Numerical Recipes. It visits every `u32`, so a free key is always found.
fn next_key(key: u32) -> u32 {
    key.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)
}

impl<S: BuildHasher> BlobHeap<S> {
    /// Adds bytes, copying them only if they are new.
    pub fn add(&mut self, bytes: &[u8]) -> BlobHandle {
        self.find_or_insert(bytes, |heap| heap.copy(bytes))
    }

    /// Adds text as UTF-16 in this machine's byte order.
    pub fn add_utf16(&mut self, units: &[u16]) -> BlobHandle {
        self.add(bytemuck::cast_slice(units))
    }

    /// Adds what a builder holds. Only several segments have to be joined for the lookup.
    pub fn add_built(&mut self, builder: &BlobBuilder) -> BlobHandle {
        if let [only] = builder.segments[..] {
            return self.add(only);
        }
        let mut joined = std::mem::take(&mut self.joined);
        joined.clear();
        builder.segments.iter().for_each(|segment| joined.extend_from_slice(segment));
        let handle = self.add(&joined);
        self.joined = joined;
        handle
    }

    /// Adds a blob that is shared already, and keeps it rather than a copy.
    pub fn add_shared(&mut self, blob: &Arc<[u8]>) -> BlobHandle {
        self.find_or_insert(blob, |heap| heap.keep(blob.clone()))
    }

    fn find_or_insert(&mut self, bytes: &[u8], store: impl FnOnce(&mut Self) -> Blob) -> BlobHandle {
        let mut key = self.hasher.hash_one(bytes) as u32;
        while let Some(&(blob, handle)) = self.blobs.get(&key) {
            if self.bytes(blob) == bytes {
                return handle;
            }
            key = next_key(key);
        }
        let (blob, handle) = (store(self), BlobHandle(self.blobs.len() as u32));
        self.blobs.insert(key, (blob, handle));
        handle
    }

    fn copy(&mut self, bytes: &[u8]) -> Blob {
        if !(1..=CHUNK_SIZE / 8).contains(&bytes.len()) {
            return self.keep(bytes.into());
        }
        if self.chunks.last().is_none_or(|chunk| chunk.len() + bytes.len() > CHUNK_SIZE) {
            self.chunks.push(Vec::with_capacity(CHUNK_SIZE));
        }
        let index = self.chunks.len() - 1;
        let start = self.chunks[index].len() as u16;
        self.chunks[index].extend_from_slice(bytes);
        Blob { index: index as u32, start, len: bytes.len() as u16 }
    }

    fn keep(&mut self, blob: Arc<[u8]>) -> Blob {
        self.whole.push(blob);
        Blob { index: self.whole.len() as u32 - 1, start: 0, len: 0 }
    }

    fn bytes(&self, Blob { index, start, len }: Blob) -> &[u8] {
        if len == 0 {
            &self.whole[index as usize]
        } else {
            &self.chunks[index as usize][start.into()..][..len.into()]
        }
    }

    /// Every blob, in the order in which they were added.
    pub fn blobs(&self) -> Vec<(BlobHandle, &[u8])> {
        let mut blobs: Vec<_> =
            self.blobs.values().map(|&(blob, handle)| (handle, self.bytes(blob))).collect();
        blobs.sort_by_key(|(handle, _)| handle.0);
        blobs
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasherDefault, Hasher};

    use super::*;

    #[derive(Default)]
    struct AlwaysSeven;

    impl Hasher for AlwaysSeven {
        fn write(&mut self, _: &[u8]) {}
        fn finish(&self) -> u64 {
            7
        }
    }

    #[test]
    fn colliding_blobs_stay_apart_and_are_found_again() {
        let mut heap = BlobHeap::<BuildHasherDefault<AlwaysSeven>>::default();
        let first: Vec<_> = (0..300u32).map(|n| heap.add(&n.to_le_bytes())).collect();
        let again: Vec<_> = (0..300u32).map(|n| heap.add(&n.to_le_bytes())).collect();
        assert_eq!(first, (0..300).map(BlobHandle).collect::<Vec<_>>());
        assert_eq!(first, again);
        assert_eq!(heap.blobs()[299].1, 299u32.to_le_bytes());
        assert_eq!(heap.bytes(heap.blobs[&next_key(next_key(7))].0), 2u32.to_le_bytes());
    }

    #[test]
    fn blobs_of_any_size_come_back() {
        let (mut heap, blobs): (BlobHeap, Vec<_>) =
            (BlobHeap::default(), (0..60).map(|n| vec![n as u8; n * 50]).collect());
        blobs.iter().for_each(|blob| _ = heap.add(blob));
        assert!(heap.blobs().iter().map(|(_, bytes)| *bytes).eq(&blobs) && heap.chunks.len() > 1);
    }

    #[test]
    fn every_way_of_adding_finds_the_same_blob() {
        let mut heap: BlobHeap = BlobHeap::default();
        let handle = heap.add(b"h\0i\0");
        assert_eq!(heap.add_utf16(&[0x68, 0x69]), handle);
        assert_eq!(heap.add_built(&BlobBuilder::default().with(b"h\0").with(b"i\0")), handle);
        assert_eq!(heap.add_shared(&Arc::from(&b"h\0i\0"[..])), handle);
        assert_ne!(heap.add(b""), handle);
        assert_eq!(heap.blobs().len(), 2);
    }

    #[test]
    fn adding_a_blob_again_allocates_nothing() {
        let mut heap: BlobHeap = BlobHeap::default();
        let mut add = || {
            heap.add(b"bytes");
            heap.add_utf16(&[1, 2]);
            heap.add_built(&BlobBuilder::default().with(b"one").with(b"two"));
        };
        let [first, second] = [(); 2].map(|()| allocation_counter::measure(&mut add).count_total);
        assert!(first > 0 && second == 0, "{first} allocations, then {second}");
    }

    #[test]
    fn shared_blobs_and_single_segments_are_not_copied() {
        let (mut heap, blob): (BlobHeap, Arc<[u8]>) = (BlobHeap::default(), Arc::from(&b"data"[..]));
        heap.add_shared(&blob);
        assert!(std::ptr::eq(heap.blobs()[0].1, &*blob));
        heap.add_built(&BlobBuilder::default().with(b"one").with(b""));
        assert_eq!(heap.joined.capacity(), 0);
    }
}
