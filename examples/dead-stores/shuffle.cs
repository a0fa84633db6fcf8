var random = new Xorshift { State = 1 };
ulong sum = 0;
for (int i = 0; i < (args.Length > 0 ? int.Parse(args[0]) : 10); i++) sum += random.Next();
Console.WriteLine(sum);

class Xorshift
{
    public ulong State;

    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    public ulong Next()
    {
        State ^= State << 13;
        State ^= State >> 7;
        State ^= State << 17;
        return State;
    }
}
