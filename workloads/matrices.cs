// Floating point in nested loops: products of jagged matrices.
// args: 1
// output: -71830

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    const int Size = 48;

    static double[][] Make(Func<int, int, double> entry)
    {
        var rows = new double[Size][];
        for (int i = 0; i < Size; i++)
        {
            rows[i] = new double[Size];
            for (int j = 0; j < Size; j++) rows[i][j] = entry(i, j);
        }
        return rows;
    }

    static void Multiply(double[][] a, double[][] b, double[][] product)
    {
        for (int i = 0; i < Size; i++)
            for (int j = 0; j < Size; j++)
            {
                double sum = 0;
                for (int k = 0; k < Size; k++) sum += a[i][k] * b[k][j];
                product[i][j] = sum;
            }
    }

    public static long Run(int scale)
    {
        var (a, b, c) = (Make((i, j) => i - j), Make((i, j) => 1.0 / (1 + i + j)), Make((_, _) => 0));
        double trace = 0;
        for (int round = 0; round < 2 * scale; round++)
        {
            Multiply(a, b, c);
            trace += c[round % Size][3];
        }
        return (long)(trace * 1000);
    }
}
