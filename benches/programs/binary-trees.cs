// Builds and walks short-lived trees while a large one stays alive. One operation is one tree of 511 nodes.
public sealed class Tree
{
    readonly Tree left, right;

    public Tree(int depth)
    {
        if (depth > 0)
            (left, right) = (new Tree(depth - 1), new Tree(depth - 1));
    }

    public int Count() => left is null ? 1 : 1 + left.Count() + right.Count();
}

public static class Scenario
{
    static readonly Tree longLived = new(16);
    static Tree last;

    public static int Run(int n)
    {
        int nodes = 0;
        for (int i = 0; i < n; i++)
            nodes += (last = new Tree(8)).Count();
        return nodes + longLived.Count();
    }
}
