// An int or a long is boxed into an object variable, type-tested and unboxed again.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 396716754
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    static int ToInt32(object value)
    {
        if (value is int small)
            return small;
        if (value is long large)
            return (int)(large >> 8);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            object counter = i;
            object amount = (i & 1) == 0 ? (object)(i * 3) : (object)(i * 100000007L);
            sum = sum * 31 + (int)counter + ToInt32(amount);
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
