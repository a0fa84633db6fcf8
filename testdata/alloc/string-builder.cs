// A temporary StringBuilder produces labels that are all kept: the builder and its buffer are not.
// The floor is 56 bytes per operation (8 B slot + a kept string of 10 to 13 characters, which takes 48 B).
// config: default, baseline
// reports: bytes/op 56
// output: checksum 1099482953
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;
using System.Text;

public static class Scenario
{
    static string Label(int id, int stars)
    {
        var text = new StringBuilder();
        text.Append("item-").Append(1000 + id % 9000).Append(':').Append('*', stars);
        return text.ToString();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var labels = new string[n];
        for (int i = 0; i < n; i++)
            labels[i] = Label(i * 13, i & 3);

        int sum = 0;
        for (int i = n - 1; i >= 0; i--)
            foreach (char c in labels[i])
                sum = sum * 31 + c;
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
