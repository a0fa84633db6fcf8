// Calls to a params method create argument arrays of two different lengths.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1300631576
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int Largest(params int[] values)
    {
        int largest = int.MinValue;
        foreach (int value in values)
            if (value > largest)
                largest = value;
        return largest;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + Largest(i % 7, i % 11, i % 13) + Largest(i & 15, i % 5, 3, i % 19, sum & 7);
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
