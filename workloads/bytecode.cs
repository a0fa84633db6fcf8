// A switch in a loop: a stack machine that follows the Collatz sequence.
// args: 1
// output: 17629

using System;

Console.WriteLine(Work.Run(args.Length > 0 ? int.Parse(args[0]) : 100));

static class Work
{
    enum Op { Push, Load, Store, Add, Multiply, Halve, IsOdd, JumpIfZero, Jump, Stop }

    static readonly (Op Op, int Operand)[] Code =
    [
        (Op.Load, 0), (Op.Push, -1), (Op.Add, 0), (Op.JumpIfZero, 18), (Op.Load, 0), (Op.IsOdd, 0), (Op.JumpIfZero, 14),
        (Op.Load, 0), (Op.Push, 3), (Op.Multiply, 0), (Op.Push, 1), (Op.Add, 0), (Op.Store, 0), (Op.Jump, 0),
        (Op.Load, 0), (Op.Halve, 0), (Op.Store, 0), (Op.Jump, 0), (Op.Stop, 0),
    ];

    static int Steps(long[] stack, long[] variables)
    {
        for (int at = 0, top = 0, steps = 0; ; steps++)
        {
            var (op, operand) = Code[at++];
            switch (op)
            {
                case Op.Push: stack[top++] = operand; break;
                case Op.Load: stack[top++] = variables[operand]; break;
                case Op.Store: variables[operand] = stack[--top]; break;
                case Op.Add: top--; stack[top - 1] += stack[top]; break;
                case Op.Multiply: top--; stack[top - 1] *= stack[top]; break;
                case Op.Halve: stack[top - 1] /= 2; break;
                case Op.IsOdd: stack[top - 1] &= 1; break;
                case Op.JumpIfZero: if (stack[--top] == 0) at = operand; break;
                case Op.Jump: at = operand; break;
                default: return steps;
            }
        }
    }

    public static long Run(int scale)
    {
        var (stack, total) = (new long[8], 0L);
        for (int start = 1; start <= 60 * scale; start++) total += Steps(stack, [start]);
        return total;
    }
}
