// Branches that are hard to predict: a heap sort of integers.
// args: 1
// output: 484390

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    static void Sink(int[] heap, int at, int count)
    {
        for (int child = 2 * at + 1; child < count; at = child, child = 2 * at + 1)
        {
            if (child + 1 < count && heap[child + 1] > heap[child]) child++;
            if (heap[at] >= heap[child]) return;
            (heap[at], heap[child]) = (heap[child], heap[at]);
        }
    }

    public static long Run(int scale)
    {
        state = 6;
        var (numbers, total) = (new int[2500], 0L);
        for (int round = 0; round < scale; round++)
        {
            for (int i = 0; i < numbers.Length; i++) numbers[i] = Next(1_000_000);
            for (int i = numbers.Length / 2; i >= 0; i--) Sink(numbers, i, numbers.Length);
            for (int end = numbers.Length - 1; end > 0; end--)
            {
                (numbers[0], numbers[end]) = (numbers[end], numbers[0]);
                Sink(numbers, 0, end);
            }
            total += numbers[1234];
        }
        return total;
    }
}
