// Dynamic programming over strings: the Levenshtein distance.
// args: 1
// output: 238

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    static string Word(int length)
    {
        var letters = new char[length];
        for (int i = 0; i < length; i++) letters[i] = "acgt"[Next(4)];
        return new string(letters);
    }

    static int Distance(string a, string b)
    {
        var (above, row) = (new int[b.Length + 1], new int[b.Length + 1]);
        for (int j = 0; j < above.Length; j++) above[j] = j;
        for (int i = 0; i < a.Length; i++, (above, row) = (row, above))
        {
            row[0] = i + 1;
            for (int j = 0; j < b.Length; j++)
                row[j + 1] = Math.Min(Math.Min(above[j + 1], row[j]) + 1, above[j] + (a[i] == b[j] ? 0 : 1));
        }
        return above[b.Length];
    }

    public static long Run(int scale)
    {
        state = 9;
        long total = 0;
        for (int round = 0; round < 4 * scale; round++) total += Distance(Word(90), Word(110));
        return total;
    }
}
