// Lists and a priority queue: shortest paths in a graph.
// args: 1
// output: 110880

using System;
using System.Collections.Generic;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    public static long Run(int scale)
    {
        state = 10;
        var edges = new List<(int To, int Length)>[1000];
        for (int from = 0; from < edges.Length; from++)
        {
            edges[from] = [((from + 1) % edges.Length, 50)];
            for (int i = 0; i < 4; i++) edges[from].Add((Next(edges.Length), 1 + Next(50)));
        }
        var (best, queue, total) = (new int[edges.Length], new PriorityQueue<int, int>(), 0L);
        for (int start = 0; start < scale; start++)
        {
            Array.Fill(best, int.MaxValue);
            queue.Enqueue(start % edges.Length, best[start % edges.Length] = 0);
            while (queue.TryDequeue(out int node, out int distance))
                foreach (var (to, length) in edges[node])
                    if (distance + length < best[to]) queue.Enqueue(to, best[to] = distance + length);
            foreach (int distance in best) total += distance;
        }
        return total;
    }
}
