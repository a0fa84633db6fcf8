// A scratch array whose length, between 1 and 8, is only known at run time.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1170532701
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int PascalRowHash(int length, int edge)
    {
        var row = new int[length];
        row[0] = edge;
        for (int step = 1; step < length; step++)
            for (int k = step; k > 0; k--)
                row[k] += row[k - 1];
        return row[length / 2] + row[length - 1];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = sum * 31 + PascalRowHash(1 + (i & 7), i);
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
