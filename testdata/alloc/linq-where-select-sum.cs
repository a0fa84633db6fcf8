// A Where/Select/Sum query over an array, with one capturing and one non-capturing lambda.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1988427601
// output: bytes/op 0
using System;
using System.Linq;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int SumOfSquaresAbove(int[] values, int threshold) =>
        values.Where(v => v > threshold).Select(v => v * v).Sum();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var values = new int[8];
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            values[i & 7] = i * 29 % 53;
            sum = sum * 31 + SumOfSquaresAbove(values, i % 31);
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
