// Bit operations on spans: CRC-32, Adler-32 and a mixing hash.
// args: 1
// output: 4422125105993894940

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    static uint Crc(ReadOnlySpan<byte> bytes, uint[] table)
    {
        uint crc = ~0u;
        foreach (byte next in bytes) crc = table[(crc ^ next) & 0xff] ^ (crc >> 8);
        return ~crc;
    }

    static uint Adler(ReadOnlySpan<byte> bytes)
    {
        uint a = 1, b = 0;
        for (int i = 0; i < bytes.Length; i++) b = (b + (a = (a + bytes[i]) % 65521)) % 65521;
        return b << 16 | a;
    }

    public static long Run(int scale)
    {
        var (table, bytes, total) = (new uint[256], new byte[4096], 0UL);
        for (uint i = 0; i < 256; i++)
        {
            table[i] = i;
            for (int bit = 0; bit < 8; bit++) table[i] = (table[i] & 1) * 0xedb88320 ^ table[i] >> 1;
        }
        for (int round = 0; round < 8 * scale; round++)
        {
            for (int i = 0; i < bytes.Length; i++) bytes[i] = (byte)(i * round >> 3);
            total = (total << 7 | total >> 57) ^ Crc(bytes, table) ^ (ulong)Adler(bytes) << 20;
        }
        return (long)total;
    }
}
