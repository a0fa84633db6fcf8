// Temporary objects are created by `new T()` and by Activator.CreateInstance<T>() in generic code.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 2098867208
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public interface IHasher
{
    void Add(int value);
    int Result { get; }
}

public class MultiplyHasher : IHasher
{
    int _state = 17;

    public void Add(int value) => _state = _state * 23 + value;
    public int Result => _state;
}

public class ShiftHasher : IHasher
{
    int _state = 5381;

    public void Add(int value) => _state = (_state << 5) ^ (_state >> 3) ^ value;
    public int Result => _state;
}

public static class Scenario
{
    static int HashPair<T>(int a, int b) where T : IHasher, new()
    {
        var hasher = new T();
        hasher.Add(a);
        hasher.Add(b);
        return hasher.Result;
    }

    static int HashOne<T>(int a) where T : IHasher
    {
        T hasher = Activator.CreateInstance<T>();
        hasher.Add(a);
        return hasher.Result;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = HashPair<MultiplyHasher>(i, sum) + HashOne<ShiftHasher>(i);
        return sum;
    }

    public static int Main()
    {
        Run(1000);
        long start = GC.GetAllocatedBytesForCurrentThread();
        int first = Run(1000);
        long middle = GC.GetAllocatedBytesForCurrentThread();
        int second = Run(2000);
        long end = GC.GetAllocatedBytesForCurrentThread();
        Console.WriteLine("checksum " + ((first * 31 + second) & int.MaxValue));
        Console.WriteLine("bytes/op " + ((end - middle) - (middle - start)) / 1000);
        return 0;
    }
}
