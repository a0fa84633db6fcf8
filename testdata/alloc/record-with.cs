// A record class is copied by `with` expressions (a virtual clone) and compared by value.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 2138607397
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public record Settings(int Width, int Height, int Depth);

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var original = new Settings(i & 3, i % 5, 8);
            Settings resized = original with { Width = i % 3 };
            Settings deeper = resized with { Depth = resized.Depth + i };
            sum = sum * 31 + deeper.Width * deeper.Height + deeper.Depth + (original == resized ? 1 : 0);
        }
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
