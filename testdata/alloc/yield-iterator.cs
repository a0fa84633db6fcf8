// A compiler-generated iterator is created and fully consumed by one foreach.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1240148799
// output: bytes/op 0
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static IEnumerable<int> Digits(int value)
    {
        do
        {
            yield return value % 10;
            value /= 10;
        } while (value != 0);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            foreach (int digit in Digits(i * 73))
                sum = sum * 31 + digit;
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
