// Nested `using` blocks create scope objects that are disposed through IDisposable in finally handlers.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 3595694
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Printer
{
    public int Indent, Columns;

    public IDisposable Indented(int width) => new IndentScope(this, width);

    public void Write(int length) => Columns = Columns * 31 + Indent + length;

    sealed class IndentScope : IDisposable
    {
        readonly Printer _printer;
        readonly int _saved;

        public IndentScope(Printer printer, int width)
        {
            _printer = printer;
            _saved = printer.Indent;
            printer.Indent += width;
        }

        public void Dispose() => _printer.Indent = _saved;
    }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        var printer = new Printer();
        for (int i = 0; i < n; i++)
        {
            using (printer.Indented(i & 3))
            {
                printer.Write(100 / (1 + i % 7));
                using (printer.Indented(2))
                    printer.Write(i);
            }
        }
        return printer.Columns + printer.Indent;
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
