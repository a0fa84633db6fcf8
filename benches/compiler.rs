//! Times parts of the compiler: `cargo bench`.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use passlab::analysis::{Escapes, PointsTo};
use passlab::blob_heap::BlobHeap;
use passlab::ir;

const EXAMPLE: &str = include_str!("../examples/builder.ir");

fn text_form(criterion: &mut Criterion) {
    let module = ir::parse(EXAMPLE).expect("the example parses");
    let mut group = criterion.benchmark_group("ir");
    group.throughput(Throughput::Bytes(EXAMPLE.len() as u64));
    group.bench_function("parse", |bencher| bencher.iter(|| ir::parse(black_box(EXAMPLE))));
    group.bench_function("print", |bencher| bencher.iter(|| black_box(&module).to_string()));
    group.bench_function("verify", |bencher| bencher.iter(|| ir::verify(black_box(&module))));
}

fn analyses(criterion: &mut Criterion) {
    let module = ir::parse(EXAMPLE).expect("the example parses");
    let mut group = criterion.benchmark_group("analysis");
    group.bench_function("escapes", |bencher| bencher.iter(|| Escapes::of(black_box(&module))));
    group.bench_function("points-to", |bencher| bencher.iter(|| PointsTo::of(black_box(&module))));
}

fn blob_heap(criterion: &mut Criterion) {
    let blobs: Vec<String> = (0..10_000).map(|index| format!("constant {}", index / 2)).collect();
    criterion.bench_function("blob heap/each twice", |bencher| {
        bencher.iter(|| {
            let mut heap: BlobHeap = BlobHeap::default();
            blobs.iter().for_each(|blob| _ = heap.add(blob.as_bytes()));
            heap
        })
    });
}

criterion_group!(benches, text_form, analyses, blob_heap);
criterion_main!(benches);
