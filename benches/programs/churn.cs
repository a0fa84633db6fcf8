// Replaces objects of mixed sizes at random in a set of about 50 MB. One operation allocates about 4 MB.
public static class Scenario
{
    static readonly object[] live = new object[50_000];
    static uint seed = 1;

    public static int Run(int n)
    {
        int total = 0;
        for (int i = 0; i < 4_100 * n; i++)
        {
            seed = seed * 1664525 + 1013904223;
            int kind = (int)(seed >> 22), size = (int)(seed >> 8 & 0xff) + 1;
            int slot = (int)((seed * 2654435761 >> 8) % (uint)live.Length);
            live[slot] = kind switch
            {
                < 600 => new byte[size],
                < 900 => new object[size],
                < 1022 => new int[6 * size],
                _ => new long[100 * size],
            };
            total += size;
        }
        return total;
    }
}
