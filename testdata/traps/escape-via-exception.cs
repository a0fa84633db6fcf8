// A temporary object leaves its frame only inside a thrown exception, and is read after the stack is reused.
// config: default, baseline, jcc
// without-each: sroa, flatten, stack-alloc
// output: checksum 2035196241
// output: rejected id 97
using System;
using System.Runtime.CompilerServices;

public class Request
{
    public int Id, Size;
}

public class RejectedException : Exception
{
    public readonly Request Request;

    public RejectedException(Request request) { Request = request; }
}

public static class Scenario
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Validate(Request request)
    {
        if (request.Size > 96)
            throw new RejectedException(request);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Submit(int id)
    {
        var request = new Request { Id = id, Size = id % 99 };
        Validate(request);
        return request.Size;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Run(int n)
    {
        Request rejected = null;
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            try
            {
                sum = sum * 31 + Submit(i);
            }
            catch (RejectedException e)
            {
                rejected = e.Request;
            }
            if (rejected != null)
                sum += rejected.Id;
        }
        return sum;
    }

    public static int Main()
    {
        Console.WriteLine("checksum " + (Run(1000) & int.MaxValue));
        Request rejected = null;
        try
        {
            Submit(97);
        }
        catch (RejectedException e)
        {
            rejected = e.Request;
        }
        Submit(5);
        Console.WriteLine("rejected id " + rejected.Id);
        return 0;
    }
}
