// A temporary object is created by RuntimeHelpers.GetUninitializedObject and filled in as a deserializer would.
// Its field initializer must not run.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 335100658
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Header
{
    public int Version = 7;
    public int Kind, Length;
}

public static class Scenario
{
    static Header Decode(int word)
    {
        var header = (Header)RuntimeHelpers.GetUninitializedObject(typeof(Header));
        header.Kind = word & 15;
        header.Length = (word >> 4) & 1023;
        return header;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            Header header = Decode(i * 40503);
            sum = sum * 31 + header.Version + header.Kind * header.Length;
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
