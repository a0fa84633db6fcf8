// output: 1,234,567.89|0.30000000000000004|1E+21|3.4028235E+38|-0|00FF|    42|25.6 %
// output: -16.999 False
// output: 3.33333 2.200 79228162514264337593543950335
// output: 80136853676276602327 36893488147419103228
// output: Read, Write Write 8
// output: 668 2025-02-28 Fri
// output: 01:30:30 True True
// output: True
// output: False (0, 1) 0
// output: -1 (1, a, 2.5) 0 0
// output: 7NAÏVE €€0056N25hww==
// output: 3 3 31
using System;
using System.IO;
using System.Numerics;
using System.Text;

[Flags] enum Access : byte { None, Read = 1, Write = 2 }

static class Program
{
    static void Main()
    {
        Console.WriteLine($"{1234567.891:N2}|{0.1 + 0.2}|{1e21}|{float.MaxValue}|{-0.0}|{255:X4}|{42,6}|{0.256:P1}");
        Console.WriteLine(int.Parse(" -17 ") + double.Parse("1e-3") + " " + long.TryParse("99999999999999999999", out _));
        Console.WriteLine(decimal.Round(10m / 3m, 5) + " " + 1.10m * 2.0m + " " + decimal.MaxValue);
        Console.WriteLine(BigInteger.Pow(3, 100) % BigInteger.Parse("100000000000000000039") + " " + (Int128)long.MaxValue * 4);
        Console.WriteLine((Access.Read | Access.Write) + " " + Enum.Parse<Access>("Write") + " " + (Access)8);
        Console.WriteLine(new Random(42).Next(1000) + " " + new DateTime(2024, 2, 29).AddYears(1).ToString("yyyy-MM-dd ddd"));
        Console.WriteLine(TimeSpan.FromMinutes(90.5) + " " + (DateTime.UtcNow.Year >= 1970) + " " + (Environment.TickCount != 0));
        Console.WriteLine(Environment.GetEnvironmentVariable("PATH") is not null && Environment.GetEnvironmentVariable("no such") is null);
        Console.WriteLine(Enum.IsDefined(typeof(Access), (byte)3) + " " + Math.SinCos(0) + " " + new Exception().Data.Count);
        int? missing = null;
        Console.WriteLine((missing + 1 ?? -1) + " " + (1, "a", 2.5) + " " + (int)(missing ?? double.NaN) + " " + (uint)(missing ?? -1e30));

        var builder = new StringBuilder("naïve ").Append('€', 2).Insert(0, 7).Replace("ve", "VE").AppendFormat("{0:D3}", 5);
        byte[] bytes = Encoding.UTF8.GetBytes(builder + "\n𝄞 two");
        using var reader = new StreamReader(new MemoryStream(bytes));
        Console.WriteLine(reader.ReadLine().ToUpperInvariant() + reader.ReadToEnd().Length + Convert.ToBase64String(bytes, 0, 4));
        Span<int> numbers = stackalloc[] { 4, 2, 9, 1 };
        numbers[1..].Sort();
        Console.WriteLine(numbers.IndexOf(9) + " " + "a,b,,c".AsSpan().Count(',') + " " + string.CompareOrdinal("a", "B"));
    }
}
