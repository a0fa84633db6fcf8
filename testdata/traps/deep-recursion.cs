// Each level of a deep recursion keeps a non-escaping 16 KB array alive across the recursive call.
// On the heap this is harmless; on the stack the 4000 levels need over 60 MB.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 1549003762
// output: 4000 levels 1075911739
using System;
using System.Runtime.CompilerServices;

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Descend(int depth, int seed)
    {
        if (depth == 0)
            return seed;

        var table = new int[4096];
        table[seed & 4095] = depth;
        table[depth & 4095] += seed;
        int below = Descend(depth - 1, seed * 1103515245 + 12345);
        return below * 31 + table[below & 4095] + table[seed & 4095];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n) => Descend(n, n);

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Console.WriteLine("4000 levels " + (Run(4000) & int.MaxValue));
        return 0;
    }
}
