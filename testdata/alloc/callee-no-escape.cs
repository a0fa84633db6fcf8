// An object is read and modified by callees that are not inlined and do not keep it.
// The floor is 0 bytes per operation.
// config: default, baseline
// reports: bytes/op 0
// output: checksum 1793191400
// output: bytes/op 0
using System;
using System.Runtime.CompilerServices;

public class Invoice
{
    public int Quantity, UnitPrice, Discount;
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ApplyDiscount(Invoice invoice)
    {
        if (invoice.Quantity > 10)
            invoice.Discount = invoice.Quantity * invoice.UnitPrice / 20;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Total(Invoice invoice) => invoice.Quantity * invoice.UnitPrice - invoice.Discount;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            var invoice = new Invoice { Quantity = i % 17, UnitPrice = 100 + i };
            ApplyDiscount(invoice);
            sum = sum * 31 + Total(invoice);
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
