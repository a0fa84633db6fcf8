using System;
using System.Buffers;
using System.Numerics;
using System.Runtime.CompilerServices;

namespace Passlab;

static class Buffers
{
    public static void Memmove<T>(ref T to, ref T from, nuint count) => Vm.Move(ref to, ref from, count);
    public static void BulkMoveWithWriteBarrier(ref byte to, ref byte from, nuint count) =>
        Vm.Move(ref Unsafe.As<byte, object>(ref to), ref Unsafe.As<byte, object>(ref from), count / 8);
}

static class SpanPrimitives
{
    public static void Memmove(ref byte to, ref byte from, nuint count) => Vm.Move(ref to, ref from, count);
    public static void ClearWithoutReferences(ref byte start, nuint count) => Vm.Zero(ref start, count);
    public static void ClearWithReferences(ref nint start, nuint count) => Vm.Zero(ref start, count);
    public static void Fill(ref byte start, byte value, nuint count) => Vm.Fill(ref start, value, count);
}

static class Marshalling
{
    public static ref byte GetArrayDataReference(Array array) => ref Arrays.Data(array);
}

// The indexers use the instruction that passes can prove away, as RyuJIT's do.
static class Spans<T>
{
    public static void Clear(ref Span<T> span) => Vm.Zero(ref span._reference, (uint)span._length);

    public static ref T get_Item(ref Span<T> span, int index)
    {
        Vm.CheckBounds(index, span._length);
        return ref Unsafe.Add(ref span._reference, (nint)(uint)index);
    }
}

static class ReadOnlySpans<T>
{
    public static ref T get_Item(ref ReadOnlySpan<T> span, int index)
    {
        Vm.CheckBounds(index, span._length);
        return ref Unsafe.Add(ref span._reference, (nint)(uint)index);
    }
}

static class Strings
{
    public static string FastAllocateString(nint length) => Vm.NewString(length);

    public static char get_Chars(string text, int index)
    {
        Vm.CheckBounds(index, text.Length);
        return Vm.Character(text, index);
    }
}

static class Collector
{
    static bool hasFinalizable;
    static int collections;

    static void NoteFinalizable() => hasFinalizable = true;

    public static long GetAllocatedBytesForCurrentThread() => Vm.AllocatedBytes();
    public static long GetTotalAllocatedBytes(bool precise) => Vm.AllocatedBytes();
    public static T[] AllocateUninitializedArray<T>(int length, bool pinned) => new T[length];
    public static T[] AllocateArray<T>(int length, bool pinned) => new T[length];
    public static int _CollectionCount(int generation, int special) => collections;

    public static void _Collect(int generation, int mode, bool isLowOnMemory)
    {
        collections++;
        Vm.Collect();
    }

    public static void WaitForPendingFinalizers()
    {
        if (hasFinalizable)
            Vm.Refuse("passlab does not support running finalizers (`System.GC:WaitForPendingFinalizers`)");
    }
}

static class ArrayPools<T>
{
    static readonly Pool shared = new();

    public static ArrayPool<T> get_Shared() => shared;

    /// Keeps one array of each power of two, as the real pool does for one thread.
    sealed class Pool : ArrayPool<T>
    {
        const int Smallest = 16;
        readonly T[][] spare = new T[27][];

        static int Bucket(int length) => BitOperations.Log2((uint)(length - 1) | (Smallest - 1)) - 3;

        public override T[] Rent(int minimumLength)
        {
            ArgumentOutOfRangeException.ThrowIfNegative(minimumLength);
            int bucket = Bucket(minimumLength);
            if (bucket >= spare.Length)
                return minimumLength == 0 ? [] : new T[minimumLength];
            T[] array = spare[bucket] ?? new T[Smallest << bucket];
            spare[bucket] = null;
            return array;
        }

        public override void Return(T[] array, bool clearArray)
        {
            ArgumentNullException.ThrowIfNull(array);
            int bucket = Bucket(array.Length);
            if (bucket >= spare.Length)
                return;
            if (clearArray)
                Array.Clear(array);
            spare[bucket] = array.Length == Smallest << bucket ? array : throw new ArgumentException(SR.ArgumentException_BufferNotFromPool, nameof(array));
        }
    }
}
