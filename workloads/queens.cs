// Backtracking over arrays: the eight queens.
// args: 1
// output: 40

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static int Place(int[] columns, int row)
    {
        if (row == columns.Length) return 1;
        int ways = 0;
        for (int column = 0; column < columns.Length; column++)
        {
            if (!IsSafe(columns, row, column)) continue;
            columns[row] = column;
            ways += Place(columns, row + 1);
        }
        return ways;
    }

    static bool IsSafe(int[] columns, int row, int column)
    {
        for (int above = 0; above < row; above++)
            if (columns[above] == column || Math.Abs(columns[above] - column) == row - above) return false;
        return true;
    }

    public static long Run(int scale)
    {
        long total = 0;
        for (int round = 0; round < scale; round++) total += Place(new int[7 + round % 2], 0);
        return total;
    }
}
