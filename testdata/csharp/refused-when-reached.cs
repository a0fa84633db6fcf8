// A method that merely mentions threads compiles. Reaching one stops the program, with the chain of calls.
// output: before
// stops: Program:Start
using System;
using System.Threading;

static class Program
{
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    static void Start(bool really)
    {
        if (really)
            new Thread(() => { }).Start();
    }

    static void Main()
    {
        Start(false);
        Console.WriteLine("before");
        Start(true);
    }
}
