// The collector: short-lived trees beside a search tree that stays.
// args: 1
// output: 15420

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

class Node
{
    public int Key;
    public Node Left, Right;
}

static class Work
{
    static uint state;

    static int Next(int limit) => (int)(((state = state * 1664525 + 1013904223) >> 8) % (uint)limit);

    static Node Full(int depth) => new() { Left = depth > 0 ? Full(depth - 1) : null, Right = depth > 0 ? Full(depth - 1) : null };

    static int Size(Node node) => node == null ? 0 : 1 + Size(node.Left) + Size(node.Right);

    static Node With(Node node, int key) => node == null ? new() { Key = key }
        : key < node.Key ? new() { Key = node.Key, Left = With(node.Left, key), Right = node.Right }
        : new() { Key = node.Key, Left = node.Left, Right = With(node.Right, key) };

    public static long Run(int scale)
    {
        state = 8;
        var (kept, total) = ((Node)null, 0L);
        for (int round = 0; round < 60 * scale; round++)
        {
            total += Size(Full(7));
            kept = With(With(kept, Next(1 << 20)), Next(1 << 20));
        }
        return total + Size(kept);
    }
}
