//! The blob heap beside two plain maps, for time and for bytes allocated. All three use one hash function.

use criterion::{Criterion, criterion_group, criterion_main};
use passlab::blob_heap::BlobHeap;
use rustc_hash::FxHashMap;

const BLOBS: usize = 10_000;

fn heap(blobs: &[&[u8]]) {
    let mut heap: BlobHeap = BlobHeap::default();
    blobs.iter().for_each(|blob| _ = heap.add(blob));
    std::hint::black_box(heap);
}

fn copying_map(blobs: &[&[u8]]) {
    let mut map: FxHashMap<Box<[u8]>, u32> = FxHashMap::default();
    for &blob in blobs {
        let next = map.len() as u32;
        map.entry(blob.into()).or_insert(next);
    }
    std::hint::black_box(map);
}

fn borrowing_map(blobs: &[&[u8]]) {
    let mut map: FxHashMap<Box<[u8]>, u32> = FxHashMap::default();
    for &blob in blobs {
        if !map.contains_key(blob) {
            map.insert(blob.into(), map.len() as u32);
        }
    }
    std::hint::black_box(map);
}

fn compare(criterion: &mut Criterion) {
    // About the sizes of string literals in UTF-16.
    let mut random = fastrand::Rng::with_seed(1);
    let blobs: Vec<Vec<u8>> =
        (0..BLOBS).map(|_| (0..random.usize(8..128)).map(|_| random.u8(..)).collect()).collect();
    for (case, copies) in [("once", 1), ("twice", 2)] {
        let blobs: Vec<&[u8]> = blobs.iter().map(Vec::as_slice).cycle().take(copies * BLOBS).collect();
        for (name, fill) in
            [("heap", heap as fn(&[&[u8]])), ("copying map", copying_map), ("borrowing map", borrowing_map)]
        {
            println!(
                "{case}/{name} allocates {} bytes",
                allocation_counter::measure(|| fill(&blobs)).bytes_total
            );
            criterion.bench_function(&format!("{case}/{name}"), |bencher| {
                bencher.iter(|| allocation_counter::opt_out(|| fill(&blobs)))
            });
        }
    }
}

criterion_group!(benches, compare);
criterion_main!(benches);
